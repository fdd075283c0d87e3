// The input is read both as a jitdump and as a perf map.

#include <algorithm>
#include <string_view>

#include "memprof/symbols/jit_formats.h"
#include "memprof/timeline/overlay.h"
#include "require.h"

namespace memprof::fuzz {
namespace {

void check_dump(Bytes input) {
  const symbols::JitDump dump =
      symbols::parse_jitdump(input.size(), [&](std::uint64_t offset, std::size_t size) {
        require(offset <= input.size(), "nothing is read from beyond the file");
        const Bytes part = input.subspan(offset, std::min(size, input.size() - offset));
        return std::vector(part.begin(), part.end());
      });
  require(std::ranges::is_sorted(dump.loads, {}, &symbols::JitDump::Load::time) &&
              std::ranges::is_sorted(dump.lines, {}, &symbols::JitDump::Line::place),
          "loads and lines can be searched");
  require(!dump.lacks_later_loads || !dump.damage.empty(), "damage has a message");
  std::vector<timeline::Overlay::Layer> layers;
  for (const auto& [time, addresses, place] : dump.loads) {
    require(addresses.start <= addresses.end, "code does not wrap round");
    layers.push_back({addresses.start, addresses.end, static_cast<std::uint32_t>(layers.size())});
    if (place && addresses.size() != 0) {
      require(*place + addresses.size() <= input.size(), "a function's code is in the file");
      const auto function = dump.functions.find(*place + addresses.size() - 1);
      require(!function || function->start == *place, "code has no other function's name");
      dump.line_at(*place);
      dump.line_at(*place + addresses.size() - 1);
    }
  }
  const timeline::Overlay overlay(layers);
  for (const auto& [start, end, number] : layers) {
    require(start == end || overlay.top(start, number + 1).number == number,
            "a load covers what came before it");
  }
}

void check_map(Bytes input) {
  const symbols::SymbolTable functions =
      symbols::parse_jit_map({reinterpret_cast<const char*>(input.data()), input.size()});
  for (std::uint32_t index = 0; index < functions.size(); ++index) {
    const auto found = functions.find(functions[index].start);
    require(!found || (found->name.size() < input.size() &&
                       functions[index].start - found->start < found->size),
            "an address is named by a function that covers it");
  }
}

}  // namespace
}  // namespace memprof::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  memprof::fuzz::check_dump(std::as_bytes(std::span(data, size)));
  memprof::fuzz::check_map(std::as_bytes(std::span(data, size)));
  return 0;
}
