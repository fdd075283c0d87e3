// Reads a binary and its split debug info. An input is the binary, then a line that says "split",
// then a file that is offered both as its .dwo file and as its package.

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "memprof/symbols/demangle.h"
#include "memprof/symbols/locate.h"
#include "require.h"
#include "support/temp_dir.h"

namespace memprof::fuzz {
namespace {

constexpr std::string_view kSeparator = "\nsplit\n";
constexpr std::uint32_t kMostSymbols = 16;
constexpr std::uint64_t kMostBytesOfAFunction = 64;

void ask_everything(const symbols::Binary& binary) {
  for (std::uint32_t index = 0; index < std::min(binary.functions().size(), kMostSymbols);
       ++index) {
    const symbols::Symbol function = binary.functions()[index];
    symbols::demangle(function.name);
    for (std::uint64_t at = 0; at < std::min(function.size, kMostBytesOfAFunction); at += 4) {
      for (const symbols::SourceFrame& frame : binary.source_frames(function.start + at)) {
        symbols::demangle(frame.function);
      }
      binary.signatures(function.start + at);
    }
  }
  for (std::uint32_t index = 0; index < std::min(binary.objects().size(), kMostSymbols); ++index) {
    binary.definition({binary.objects()[index].start});
  }
  for (const symbols::DebugFault& fault : binary.debug_faults()) {
    require(!fault.cause.empty() && !fault.remedy.empty(), "a fault has a cause and a remedy");
  }
}

}  // namespace
}  // namespace memprof::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace memprof;
  static const test::TempDir root;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const std::size_t end = std::min(input.find(fuzz::kSeparator), size);
  const std::string_view split = input.substr(std::min(end + fuzz::kSeparator.size(), size));
  root.write("app", input.substr(0, end));
  root.write("app.dwp", split);
  root.write("app.dwo", split);
  const symbols::Located located = symbols::locate_binary(
      {.path = "/app", .from_this_machine = true},
      {.kept_binaries = root / "kept", .perf_cache = "", .root = root.path()});
  if (located.binary) {
    fuzz::ask_everything(*located.binary);
  }
  return 0;
}
