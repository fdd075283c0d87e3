#include <algorithm>
#include <tuple>

#include "type_reader.h"

namespace memprof::types {
namespace {

constexpr std::uint64_t kWidestBitField = 1024;

std::optional<std::uint64_t> byte_offset(const Die& die) {
  auto location = die.attribute(DW_AT_data_member_location);
  if (!location) {
    return 0;
  }
  if (const auto constant = die.number(DW_AT_data_member_location)) {
    return constant;
  }
  Dwarf_Op* op = nullptr;
  std::size_t count = 0;
  return dwarf_getlocation(&*location, &op, &count) == 0 && count == 1 &&
                 op->atom == DW_OP_plus_uconst
             ? std::optional(op->number)
             : std::nullopt;
}

// C's flexible array member, or the older idiom of a last member with one element.
bool is_open(const Type& type) {
  return type.is_open_ended || (type.kind == TypeKind::kArray && type.count <= 1);
}

bool is_empty_class(const Type& type) {
  return type.is_record() && type.members.empty() && type.size <= 1;
}

}  // namespace

std::optional<Member> place_member(const Die& die, const Type& type) {
  const auto offset = byte_offset(die);
  const std::uint64_t bits = die.number(DW_AT_bit_size).value_or(0);
  if (!offset || *offset >= kEndless || bits > kWidestBitField) {
    return std::nullopt;
  }
  // gcc says "_vptr.Shape", and clang "_vptr$Shape".
  const std::string_view name = die.name().starts_with("_vptr") ? "_vptr" : die.name();
  Member member{.name = std::string(name),
                .type = &type,
                .offset = *offset,
                .size = type.size,
                .is_base = die.tag() == DW_TAG_inheritance};
  if (bits != 0) {
    std::uint64_t first = *offset * 8 + die.number(DW_AT_data_bit_offset).value_or(0);
    // The older form counts from the most significant bit of a word.
    if (const auto from_top = die.number(DW_AT_bit_offset)) {
      first += die.number(DW_AT_byte_size).value_or(type.size) * 8 - *from_top - bits;
    }
    member.offset = first / 8;
    member.first_bit = static_cast<std::uint8_t>(first % 8);
    member.bits = static_cast<std::uint16_t>(bits);
    member.size = (member.first_bit + bits + 7) / 8;
  }
  return member;
}

void arrange_members(Type& record) {
  std::vector<Member>& members = record.members;
  std::erase_if(members, [&](const Member& member) {
    return is_empty_class(*member.type) || member.end() > record.size;
  });
  std::ranges::stable_sort(members, {}, [](const Member& member) {
    return std::tuple(member.offset, member.first_bit);
  });
  const bool is_union = record.kind == TypeKind::kUnion;
  for (std::size_t index = 0; index < members.size(); ++index) {
    Member& member = members[index];
    const bool is_last = is_union || index + 1 == members.size();
    if (member.type->kind == TypeKind::kUndefined) {
      member.size = (is_last ? record.size : members[index + 1].offset) - member.offset;
    } else if (is_last && !is_union && !record.is_library && !record.has_virtual_base &&
               is_open(*member.type)) {
      member.size = kEndless;
      record.is_open_ended = true;
    }
  }
  std::erase_if(members, [](const Member& member) { return member.size == 0; });
}

}  // namespace memprof::types
