#include "runahead/measuring/scan_loops.h"

#include <cstdlib>
#include <span>
#include <utility>

namespace memprof::runahead {
namespace {

// A jump further than this is to other code, and what lies between is not the loop's.
constexpr std::uint64_t kLongestLoopBytes = 4096;

}  // namespace

void ScanLoops::note_line(const Interpreter& interpreter, std::uint64_t address,
                          std::uint16_t own_lines) {
  lines_[count_++] = {interpreter.ip,
                      address,
                      std::exchange(code_, {}),
                      interpreter.instructions,
                      interpreter.path.length(),
                      own_lines};
}

void ScanLoops::describe(Stall& scan) const {
  const Line* first = nullptr;
  const Line* last = nullptr;
  for (const Line& line : std::span(lines_, count_)) {
    if (line.is_in_scan && line.ip == scan.ip) {
      first = first != nullptr ? first : &line;
      last = &line;
    }
  }
  if (first == last) {
    return;
  }
  const auto [lowest, highest] = std::minmax(first->address, last->address);
  CodeRange code;
  std::uint32_t of_all_scans = 0;
  std::uint32_t of_this_array = 0;
  std::uint32_t of_its_own = 0;
  for (const Line& line : std::span(first + 1, last + 1)) {
    code.add(line.code);
    if (line.is_in_scan) {
      ++of_all_scans;
      const bool is_own = line.ip == scan.ip;
      of_this_array += is_own || (lowest <= line.address && line.address <= highest) ? 1U : 0U;
      of_its_own += is_own ? 1U : 0U;
    }
  }
  // Each copy of an access in an unrolled loop skips the lines that the others take. Those lie
  // evenly between its own, unlike those of another column.
  const std::int32_t step = scan.stride / static_cast<std::int32_t>(of_this_array / of_its_own);
  const std::uint64_t next_line =
      (first->address + static_cast<std::uint64_t>(std::int64_t{step})) / kLineBytes;
  if (std::abs(std::int64_t{step}) >= std::int64_t{kLineBytes} &&
      std::ranges::any_of(
          first, last, [&](const Line& line) { return line.address / kLineBytes == next_line; })) {
    scan.stride = step;
  }
  // Lines that recur, or that the burst could not judge, had their work too.
  const std::uint32_t lines =
      of_all_scans * std::max<std::uint32_t>(last->own_lines - first->own_lines, of_its_own) /
      of_its_own;
  static_assert(CriticalPath::kCycle == abi::ScanDetail::kWorkInCycle);
  scan.scan.instructions =
      static_cast<std::uint16_t>((last->instructions - first->instructions + lines / 2) / lines);
  scan.scan.work = static_cast<std::uint16_t>(
      std::clamp<std::uint32_t>((last->path_length - first->path_length) / lines, 1, UINT16_MAX));
  if (code.highest - code.lowest <= kLongestLoopBytes) {
    scan.scan.code_before = static_cast<std::uint16_t>(scan.ip - code.lowest);
    scan.scan.code_after = static_cast<std::uint16_t>(code.highest - scan.ip);
  }
}

}  // namespace memprof::runahead
