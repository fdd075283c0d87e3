#include "jump_targets.h"

#include <algorithm>

#include "offset_table.h"

namespace memprof::decode {
namespace {

// Pieces overlap, so that whatever straddles two of them is whole in the first.
template <typename Visit>
void for_each_piece(const CodeImage& image, AddressRange range, Visit visit) {
  constexpr std::uint64_t kPieceBytes = 64 * 1024;
  for (std::uint64_t done = 0; done < range.size(); done += kPieceBytes) {
    const std::uint64_t address = range.start + done;
    visit(image.read(address, kPieceBytes + kMaxInstructionBytes), address);
  }
}

}  // namespace

JumpTargets::JumpTargets(const InstructionSetOps& ops, const CodeImage& image) {
  const auto segments = image.segments();
  for (const auto& segment : segments) {
    if (segment.executable) {
      segments_.push_back({segment.range, std::vector<bool>(segment.range.size())});
    }
  }

  CodeReferences found;
  for (const auto& segment : segments_) {
    for_each_piece(image, segment.range, [&](Bytes code, std::uint64_t address) {
      ops.find_references(code, address, found);
      for (const std::uint64_t target : found.targets) {
        mark(target);
      }
      found.targets.clear();
    });
  }
  std::ranges::sort(found.tables);
  found.tables.erase(std::unique(found.tables.begin(), found.tables.end()), found.tables.end());

  // Some linkers put constants in the same segment as code.
  for (const auto& segment : segments) {
    for_each_piece(image, segment.range, [&](Bytes bytes, std::uint64_t address) {
      mark_pointers(bytes, address);
      mark_tables(image, bytes, address, found.tables);
    });
  }
}

bool JumpTargets::contains(std::uint64_t address) const {
  return std::ranges::any_of(segments_, [&](const CodeSegment& segment) {
    return segment.range.contains(address) && segment.is_target[address - segment.range.start];
  });
}

bool JumpTargets::is_code(std::uint64_t address) const {
  return std::ranges::any_of(
      segments_, [&](const CodeSegment& segment) { return segment.range.contains(address); });
}

bool JumpTargets::mark(std::uint64_t address) {
  for (CodeSegment& segment : segments_) {
    if (segment.range.contains(address)) {
      segment.is_target[address - segment.range.start] = true;
      return true;
    }
  }
  return false;
}

// Tables of absolute addresses, as for computed goto. Where the loader fills one in, the address is
// a relocation's addend, which is also an aligned word in a loaded segment.
void JumpTargets::mark_pointers(Bytes bytes, std::uint64_t address) {
  constexpr std::size_t kWord = sizeof(std::uint64_t);
  for (std::size_t i = -address % kWord; i + kWord <= bytes.size(); i += kWord) {
    mark(load<std::uint64_t>(&bytes[i]));
  }
}

void JumpTargets::mark_tables(const CodeImage& image, Bytes bytes, std::uint64_t address,
                              const std::vector<std::uint64_t>& tables) {
  for (auto table = std::ranges::lower_bound(tables, address);
       table != tables.end() && *table - address + sizeof(std::int32_t) <= bytes.size(); ++table) {
    // Most are strings and other data, which the first entry shows without another read.
    const auto first_entry = load<std::int32_t>(&bytes[*table - address]);
    if (is_code(*table + static_cast<std::uint64_t>(first_entry))) {
      follow_table(image, {.range = table_extent(*table, tables), .base = *table},
                   [this](std::uint64_t target) { return mark(target); });
    }
  }
}

}  // namespace memprof::decode
