#include <algorithm>
#include <array>
#include <span>

#include "architecture.h"
#include "encoding.h"
#include "timer/offset_table.h"

namespace memprof::decode::arm64 {
namespace {

// How far before a `br` the instructions that work out its target are looked for.
constexpr std::size_t kDispatchWords = 16;
// Entries of one or two bytes nearly always land in the function, so they do not show the end.
constexpr std::uint64_t kMaxTableBytes = 16 * 1024;

bool is_adr(CodeWord word) { return word.matches(0x9f000000, 0x10000000); }
bool is_adrp(CodeWord word) { return word.matches(0x9f000000, 0x90000000); }
bool is_add_immediate(CodeWord word) { return word.matches(0xffc00000, 0x91000000); }
bool is_add_register(CodeWord word) { return word.matches(0xff000000, 0x8b000000); }
bool is_indexed_load(CodeWord word) {
  return word.matches(0x3f200c00, 0x38200800) && word.bits(23, 22) != 0;
}
bool is_br(CodeWord word) { return word.matches(0xfffffc1f, 0xd61f0000); }

// An address that a function puts in a register: by adr, or by adrp and add.
struct Constant {
  std::size_t position;
  std::uint8_t holder;
  std::uint64_t value;
};

// Finds the tables of a function's switches. Compilers write one as a load of the entry, an add of
// the entry to a base, and a br.
class SwitchFinder {
 public:
  SwitchFinder(FunctionLayout& layout, const CodeImage& image) : layout_(layout), image_(image) {}

  // False if the target is worked out in some way that this does not know.
  bool mark_cases(std::size_t br) {
    const auto add = last_before(br, word(br).rn(), is_add_register);
    if (!add) {
      return true;  // a tail call or a computed goto, through a whole pointer
    }
    const CodeWord sum = word(*add);
    auto entry = last_before(*add, sum.rm(), is_indexed_load);
    const std::uint8_t base = entry ? sum.rn() : sum.rm();
    if (!entry) {
      entry = last_before(*add, sum.rn(), is_indexed_load);
    }
    if (entry && constants_.empty()) {
      find_constants();
    }
    if (!entry || constants_.empty()) {
      return false;
    }
    const CodeWord loaded = word(*entry);
    const bool add_extends = sum.bit(21);
    for (const std::uint64_t table : values_of(loaded.rn(), *entry)) {
      AddressRange range = table_extent(table, sorted_values_);
      range.end = std::min(range.end, table + kMaxTableBytes);
      for (const std::uint64_t origin : values_of(base, *add)) {
        if (origin == table || layout_.range.contains(origin)) {
          mark_table({.range = range,
                      .base = origin,
                      .entry_bytes = 1U << loaded.bits(31, 30),
                      .is_signed = loaded.bit(23) || (add_extends && sum.bit(15)),
                      .shift = add_extends ? sum.bits(12, 10) : sum.bits(15, 10)});
        }
      }
    }
    return true;
  }

  std::size_t size() const { return layout_.code.size() / kWordBytes; }
  CodeWord word(std::size_t position) const {
    return load<CodeWord>(&layout_.code[position * kWordBytes]);
  }

 private:
  std::optional<std::size_t> last_before(std::size_t position, std::uint8_t destination,
                                         bool (*is_kind)(CodeWord)) const {
    for (std::size_t back = 1; back <= std::min(position, kDispatchWords); ++back) {
      const CodeWord candidate = word(position - back);
      if (is_kind(candidate) && candidate.rt() == destination) {
        return position - back;
      }
    }
    return std::nullopt;
  }

  void find_constants() {
    std::array<std::optional<std::uint64_t>, 32> pages;
    for (std::size_t i = 0; i < size(); ++i) {
      const CodeWord current = word(i);
      const std::uint64_t pc = layout_.range.start + i * kWordBytes;
      if (is_adr(current)) {
        constants_.push_back({i, current.rt(), pc + current.adr_distance()});
      } else if (is_adrp(current)) {
        pages[current.rt()] = ((pc >> 12) + current.adr_distance()) << 12;
      } else if (is_add_immediate(current) && pages[current.rn()]) {
        constants_.push_back({i, current.rt(), *pages[current.rn()] + current.bits(21, 10)});
        if (current.rt() == current.rn()) {
          pages[current.rn()].reset();
        }
      }
    }
    for (const Constant& constant : constants_) {
      sorted_values_.push_back(constant.value);
    }
    std::ranges::sort(sorted_values_);
    sorted_values_.erase(std::unique(sorted_values_.begin(), sorted_values_.end()),
                         sorted_values_.end());
  }

  // What a register may hold. One that was set further back, before a loop, could be any constant.
  std::span<const std::uint64_t> values_of(std::uint8_t holder, std::size_t position) const {
    auto constant = std::ranges::lower_bound(constants_, position, {}, &Constant::position);
    while (constant != constants_.begin()) {
      --constant;
      if (position - constant->position > kDispatchWords) {
        break;
      }
      if (constant->holder == holder) {
        return {&constant->value, 1};
      }
    }
    return sorted_values_;
  }

  void mark_table(const OffsetTable& table) {
    follow_table(image_, table, [this](std::uint64_t target) {
      layout_.mark_target(target);
      // A case that cannot happen may lead to the function's very end.
      return layout_.range.contains(target) || target == layout_.range.end;
    });
  }

  FunctionLayout& layout_;
  const CodeImage& image_;
  std::vector<Constant> constants_;  // by position
  std::vector<std::uint64_t> sorted_values_;
};

}  // namespace

// Direct branches are left to find_references, which sees every one.
bool lay_out(FunctionLayout& layout, const CodeImage& image) {
  SwitchFinder switches(layout, image);
  for (std::size_t i = 0; i < switches.size(); ++i) {
    layout.starts[i * kWordBytes] = true;
    if (is_br(switches.word(i)) && !switches.mark_cases(i)) {
      return false;
    }
  }
  return layout.range.start % kWordBytes == 0;
}

void find_references(Bytes code, std::uint64_t address, CodeReferences& found) {
  for (std::size_t i = -address % kWordBytes; i + kWordBytes <= code.size(); i += kWordBytes) {
    const auto word = load<CodeWord>(&code[i]);
    if (const auto distance = word.branch_distance()) {
      found.targets.push_back(address + i + *distance);
    } else if (is_adr(word)) {
      found.targets.push_back(address + i + word.adr_distance());
    }
  }
}

}  // namespace memprof::decode::arm64
