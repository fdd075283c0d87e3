#include "presenting/offset_runs.h"

#include <algorithm>
#include <iterator>
#include <span>
#include <tuple>

namespace memprof::c2c {
namespace {

// Two rows are no burden, and show more.
constexpr std::ptrdiff_t kShortestRun = 3;

std::vector<std::uint32_t> united(std::span<const std::uint32_t> some,
                                  std::span<const std::uint32_t> others) {
  std::vector<std::uint32_t> all;
  std::ranges::set_union(some, others, std::back_inserter(all));
  return all;
}

auto identity_of(const CodeUse& code) {
  return std::tie(code.function.text, code.source_line.text, code.caller.text,
                  code.caller_line.text, code.pid, code.tid, code.instruction.text,
                  code.binary.text);
}

// Nameless data is taken for one array only if one line of code goes over it.
bool is_same_data(const Offset& left, const Offset& right) {
  if (left.object.text != right.object.text) {
    return false;
  }
  if (left.place.type != nullptr || right.place.type != nullptr) {
    // Numbers in an array have only a hint for a name. Structs keep a row each.
    return left.field.text == right.field.text &&
           (left.field.is_hint || left.element == right.element);
  }
  return !left.code.empty() && !right.code.empty() && !left.code[0].source_line.text.empty() &&
         left.code[0].source_line.text == right.code[0].source_line.text;
}

// A byte with few samples may show only the read or only the write of an update.
bool has_same_row(const Offset& left, const Offset& right) {
  return is_same_data(left, right) &&
         united(left.readers, left.writers) == united(right.readers, right.writers);
}

void add_to(Offset& all, const Offset& next) {
  all.readers = united(all.readers, next.readers);
  all.writers = united(all.writers, next.writers);
  all.sums.add(next.sums);
  all.width = all.width != 0 && next.width != 0
                  ? std::max(all.width, next.offset + next.width - all.offset)
                  : 0;
  for (const CodeUse& code : next.code) {
    const auto known = std::ranges::find(all.code, identity_of(code), identity_of);
    if (known == all.code.end()) {
      all.code.push_back(code);
    } else {
      known->reads |= code.reads;
      known->writes |= code.writes;
      known->samples += code.samples;
    }
  }
  std::ranges::stable_sort(all.code, std::greater(), &CodeUse::samples);
}

}  // namespace

std::vector<OffsetRun> fold_offsets(const std::vector<Offset>& offsets) {
  std::vector<OffsetRun> runs;
  for (auto first = offsets.begin(); first != offsets.end();) {
    auto end = std::find_if_not(first + 1, offsets.end(),
                                [&](const Offset& next) { return has_same_row(*first, next); });
    if (end - first < kShortestRun) {
      end = first + 1;
    }
    OffsetRun& run = runs.emplace_back(OffsetRun{*first, &end[-1]});
    std::for_each(first + 1, end, [&](const Offset& next) { add_to(run.all, next); });
    first = end;
  }
  return runs;
}

}  // namespace memprof::c2c
