#include "type_reader.h"

#include <algorithm>
#include <array>
#include <ranges>

#include <fmt/core.h>

namespace memprof::types {
namespace {

constexpr int kDeepestNesting = 200;
constexpr int kMostTypedefs = 64;
constexpr std::uint64_t kLargestType = std::uint64_t{1} << 48;
constexpr std::uint64_t kPointerSize = 8;

bool starts_with_any(std::string_view text, std::span<const std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return text.starts_with(prefix); });
}

bool is_library_name(std::string_view name) {
  return starts_with_any(name,
                         std::to_array<std::string_view>({"std::", "__", "boost::", "absl::"}));
}

bool is_buffer_name(std::string_view name) {
  return starts_with_any(name, std::to_array<std::string_view>({"__gnu_cxx::__aligned_membuf<",
                                                                "__gnu_cxx::__aligned_buffer<"})) &&
         name.ends_with('>');
}

// As those of pthread_mutex_t are.
bool has_only_reserved_members(const Type& record) {
  return !record.members.empty() && std::ranges::all_of(record.members, [](const Member& member) {
    return member.name.starts_with("__");
  });
}

bool only_renames(int tag) {
  return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
         tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

bool is_data_member(const Die& die) {
  // DWARF 4 lists static members too.
  return die.tag() == DW_TAG_inheritance ||
         (die.tag() == DW_TAG_member && !die.has(DW_AT_declaration) && !die.has(DW_AT_external));
}

std::uint64_t hash_of(std::string_view text) { return std::hash<std::string_view>()(text); }

std::uint64_t scalar_size(const Die& die) {
  const auto target = die.type();
  const bool is_method_pointer =
      die.tag() == DW_TAG_ptr_to_member_type && target && target->tag() == DW_TAG_subroutine_type;
  return die.number(DW_AT_byte_size).value_or(is_method_pointer ? 2 * kPointerSize : kPointerSize);
}

}  // namespace

const Type* TypeReader::read(const std::optional<Die>& type) { return read_at(type, 0).type; }

const Type* TypeReader::pointee(const Type& pointer) {
  const auto found = targets_.find(&pointer);
  return found != targets_.end() ? read(found->second) : nullptr;
}

// A failure is not remembered, and a type that is known counts with its whole depth, so that
// neither depends on where a reading began.
TypeReader::ReadResult TypeReader::read_at(const std::optional<Die>& spelled, int depth) {
  std::optional<Die> die = spelled;
  std::string_view alias;
  for (int count = 0; die && only_renames(die->tag()); ++count) {
    if (count == kMostTypedefs) {
      return {.failed = true};
    }
    alias = die->tag() == DW_TAG_typedef ? die->name() : alias;
    die = die->type();
  }
  if (!die || die->tag() == DW_TAG_subroutine_type) {
    return {};
  }
  die = die->past_signature();
  if (die->is_record() && die->has(DW_AT_declaration)) {
    die = debug_info_.definition_of(*die).value_or(*die);
  }
  const symbols::UnitIndex* const unit = die->is_record() ? debug_info_.unit_of(*die) : nullptr;
  if (unit != nullptr && !unit->alias_of(*die).empty()) {
    alias = unit->alias_of(*die);
  } else if (!die->name().empty() || (!die->is_record() && die->tag() != DW_TAG_enumeration_type)) {
    alias = "";
  }
  const auto known = known_.find({die->id(), alias});
  if (depth + (known != known_.end() ? known->second.depth : 0) > kDeepestNesting) {
    return {.failed = true};
  }
  if (known != known_.end()) {
    return known->second;
  }
  const ReadResult result = read_new(*die, alias, depth);
  if (!result.failed) {
    known_[{die->id(), alias}] = result;
  }
  return result;
}

TypeReader::ReadResult TypeReader::read_new(const Die& die, std::string_view alias, int depth) {
  const int tag = die.tag();
  if (die.is_record()) {
    return read_record(die, alias, depth);
  }
  if (tag == DW_TAG_array_type) {
    return read_array(die, depth);
  }
  Type type{.name = tag == DW_TAG_enumeration_type ? tagged_name(die, alias, debug_info_)
                                                   : spelling_of(die, debug_info_),
            .size = std::min(scalar_size(die), kLargestType)};
  const auto encoding = die.number(DW_AT_encoding);
  if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
      tag == DW_TAG_rvalue_reference_type) {
    type.kind = TypeKind::kPointer;
    const Type* const pointer = keep(std::move(type));
    targets_.emplace(pointer, die.type());
    return {pointer};
  }
  if (type.name == "std::byte" ||
      (tag == DW_TAG_base_type && type.size == 1 && encoding != DW_ATE_boolean)) {
    type.kind = TypeKind::kByte;
  } else if (tag == DW_TAG_enumeration_type && !die.has(DW_AT_byte_size)) {
    type = {.kind = TypeKind::kUndefined, .name = type.name};
  }
  return {keep(std::move(type))};
}

TypeReader::ReadResult TypeReader::read_array(const Die& die, int depth) {
  ReadResult inner = read_at(die.type(), depth + 1);
  if (inner.failed) {
    return inner;
  }
  const std::string element_name = inner.type != nullptr ? inner.type->name : "";
  const std::vector<std::uint64_t> lengths = dimensions_of(die);
  std::string suffix;
  for (const std::uint64_t count : lengths | std::views::reverse) {
    const Type* const element = inner.type;
    if (element == nullptr || element->size == 0 || count > kLargestType / element->size) {
      return {keep({.kind = TypeKind::kUndefined, .name = spelling_of(die, debug_info_)}),
              inner.depth + 1};
    }
    suffix.insert(0, count != 0 ? fmt::format("[{}]", count) : "[]");
    inner.type = keep({.kind = TypeKind::kArray,
                       .name = element_name + suffix,
                       .size = count * element->size,
                       .element = element,
                       .count = count,
                       .is_open_ended = count == 0});
  }
  return {inner.type, inner.depth + 1};
}

TypeReader::ReadResult TypeReader::read_record(const Die& die, std::string_view alias, int depth) {
  Type record{.kind = die.tag() == DW_TAG_union_type ? TypeKind::kUnion : TypeKind::kStruct,
              .name = tagged_name(die, alias, debug_info_),
              .alias = std::string(alias),
              .size = die.number(DW_AT_byte_size).value_or(kLargestType)};
  record.is_library = is_library_name(record.name);
  if (record.size >= kLargestType || die.has(DW_AT_declaration)) {
    return {keep({.kind = TypeKind::kUndefined, .name = std::move(record.name)})};
  }
  if (is_buffer_name(record.name)) {
    if (const ReadResult buffer = read_buffer(die, record, depth);
        buffer.type != nullptr || buffer.failed) {
      return buffer;
    }
  }
  ReadResult result;
  die.for_each_child([&](const Die& child) {
    if (result.failed || !is_data_member(child)) {
      return;
    }
    // Where a virtual base is depends on the whole object, which this may be only a part of.
    if (child.number(DW_AT_virtuality).value_or(0) != 0) {
      record.has_virtual_base = true;
      return;
    }
    const ReadResult inner = read_at(child.type(), depth + 1);
    result = {nullptr, std::max(result.depth, inner.depth + 1), inner.failed};
    if (auto member = inner.type != nullptr ? place_member(child, *inner.type) : std::nullopt) {
      member->spelling = spelling_of(*child.type(), debug_info_);
      record.has_virtual_base |= member->is_base && inner.type->has_virtual_base;
      record.members.push_back(std::move(*member));
    }
  });
  record.is_library |= has_only_reserved_members(record);
  arrange_members(record);
  result.type = result.failed ? nullptr : keep(std::move(record));
  return result;
}

TypeReader::ReadResult TypeReader::read_buffer(const Die& die, Type buffer, int depth) {
  ReadResult content;
  die.for_each_child([&](const Die& child) {
    if (child.tag() == DW_TAG_template_type_parameter && content.type == nullptr &&
        !content.failed) {
      content = read_at(child.type(), depth + 1);
    }
  });
  if (content.type == nullptr || content.type->size != buffer.size) {
    return {.depth = content.depth + 1, .failed = content.failed};
  }
  buffer.is_buffer = true;
  buffer.members = {{.spelling = content.type->name, .type = content.type, .size = buffer.size}};
  return {keep(std::move(buffer)), content.depth + 1};
}

const Type* TypeReader::keep(Type type) {
  type.shape = hash_with(hash_of(type.name), type.size);
  type.identity =
      hash_with(hash_of(type.alias), type.element != nullptr ? type.element->identity : 0);
  for (const Member& member : type.members) {
    type.shape = hash_with(hash_with(type.shape, hash_of(member.name)), member.offset);
    for (const std::uint64_t part : {member.type->identity, hash_of(member.spelling), member.size,
                                     std::uint64_t{member.bits}, std::uint64_t{member.first_bit}}) {
      type.identity = hash_with(type.identity, part);
    }
  }
  type.identity = hash_with(type.identity, type.shape);
  return &types_.emplace_back(std::move(type));
}

}  // namespace memprof::types
