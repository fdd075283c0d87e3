#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/base/address_range.h"
#include "memprof/symbols/binary.h"

// The two kinds of file in which JIT compilers name their code. Both are untrusted.
namespace memprof::symbols {

// A perf-PID.map. Its functions are at runtime addresses.
SymbolTable parse_jit_map(std::string_view text);

// A jit-PID.dump, which also says when each function came. Several may have one address in turn, so
// a function is known by its *place*: the offset of its code in the file.
struct JitDump {
  struct Load {
    std::uint64_t time = 0;
    AddressRange addresses;
    std::optional<std::uint64_t> place;  // nothing if code has moved away from there
  };
  struct Line {
    std::uint64_t place = 0;  // It holds from here to the next.
    std::uint32_t file = 0;
    std::uint32_t number = 0;  // zero for none
  };

  std::uint32_t pid = 0;
  bool has_monotonic_times = true;  // or else those of the processor's counter
  std::vector<Load> loads;          // in order of time
  SymbolTable functions;
  std::vector<Line> lines;  // by place
  std::vector<std::string> files;
  // What is wrong with the file, as a clause that follows its name. All before that is given.
  std::string damage;
  // There are records after the damage, so any code may have been replaced since the last load.
  bool lacks_later_loads = false;

  std::optional<SourceFrame> line_at(std::uint64_t place) const;
};

// Gives fewer bytes where the file ends.
using ReadAtOffset = std::function<std::vector<std::byte>(std::uint64_t offset, std::size_t size)>;

// The code itself, which is most of the file, is not read.
JitDump parse_jitdump(std::uint64_t file_size, const ReadAtOffset& read);

}  // namespace memprof::symbols
