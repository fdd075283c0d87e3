#include "alignment.h"

#include <algorithm>
#include <bit>
#include <optional>

namespace memprof::types {
namespace {

constexpr std::uint64_t kLargestAlignment = 1 << 28;
constexpr std::uint64_t kLargestAtomic = 16;
constexpr std::uint64_t kWord = 8;
constexpr int kMostLinks = 64;

std::optional<std::uint64_t> stated_alignment(const symbols::Die& die) {
  const auto stated = die.number(DW_AT_alignment);
  return stated && std::has_single_bit(*stated) && *stated <= kLargestAlignment ? stated
                                                                                : std::nullopt;
}

// A typedef may raise or lower its type's alignment, and _Atomic may raise it.
std::uint64_t alignment_as_spelled(const Member& member, const symbols::Die& entry) {
  std::uint64_t alignment = member.type->alignment;
  std::optional<symbols::Die> type = entry.type();
  for (int links = 0; type && links < kMostLinks; ++links, type = type->type()) {
    const int tag = type->tag();
    const std::uint64_t size = member.type->innermost().size;
    if (const auto stated = stated_alignment(*type); stated && tag == DW_TAG_typedef) {
      return *stated;
    }
    if (tag == DW_TAG_atomic_type && std::has_single_bit(size) && size <= kLargestAtomic) {
      alignment = size;
    } else if (tag != DW_TAG_typedef && tag != DW_TAG_const_type && tag != DW_TAG_volatile_type &&
               tag != DW_TAG_array_type) {
      break;
    }
  }
  return alignment;
}

// clang leaves std::string's definition to the library's own debug info, and most classes have one.
bool is_whole_string(const Member& member) {
  const std::string& name = member.type->name;
  return (name.starts_with("std::__cxx11::basic_string<") && member.size == 4 * kWord) ||
         (name.starts_with("std::__1::basic_string<") && member.size == 3 * kWord);
}

// Whether the members could have these offsets, were none aligned to more than `limit`.
bool fits_packing(const Type& record, std::uint64_t limit) {
  return std::ranges::all_of(record.members, [&](const Member& member) {
    const std::uint64_t alignment = std::min(member.alignment, limit);
    return record.size % alignment == 0 && (member.bits != 0 || member.offset % alignment == 0);
  });
}

}  // namespace

std::uint64_t natural_alignment(const symbols::Die& type, std::uint64_t size) {
  if (type.tag() == DW_TAG_string_type) {
    return 1;
  }
  if (type.tag() == DW_TAG_ptr_to_member_type) {
    size = std::min(size, kWord);
  } else if (type.number(DW_AT_encoding) == DW_ATE_complex_float) {
    size /= 2;
  }
  const std::uint64_t lowest_bit = size != 0 ? std::uint64_t{1} << std::countr_zero(size) : 1;
  return stated_alignment(type).value_or(std::min(lowest_bit, kLargestAlignment));
}

void align_member(Member& member, const symbols::Die& entry) {
  const std::uint64_t of_type = alignment_as_spelled(member, entry);
  member.alignment = stated_alignment(entry).value_or(of_type);
  if (language_of(entry) != symbols::Language::kRust) {
    member.source.states_alignment = member.alignment > of_type;
    member.alignment = std::max(member.alignment, of_type);
  }
}

void align_record(Type& record, const symbols::Die& die) {
  const auto stated = stated_alignment(die);
  std::uint64_t needed = 1;
  bool is_known = true;
  for (auto* const members : {&record.members, &record.empty_members}) {
    for (Member& member : *members) {
      if (member.alignment == 0 && is_whole_string(member)) {
        member.alignment = kWord;
      }
      is_known &= member.alignment != 0;
      needed = std::max(needed, member.alignment);
    }
  }
  if (!is_known) {
    record.alignment = stated.value_or(0);
    return;
  }
  std::uint64_t limit = needed;
  while (limit > 1 && !fits_packing(record, limit)) {
    limit /= 2;
  }
  const bool is_exact = record.language == symbols::Language::kRust && stated;
  record.alignment = is_exact ? *stated : std::max(limit, stated.value_or(1));
  record.is_packed = limit < needed || record.alignment < needed;
  record.source.states_alignment = record.alignment > needed;
  // It may be packed more tightly than its layout shows.
  if (record.is_packed && !stated && limit > 1) {
    record.alignment = 0;
  }
}

}  // namespace memprof::types
