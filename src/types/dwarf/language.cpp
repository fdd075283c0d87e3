#include "language.h"

#include <algorithm>
#include <initializer_list>

namespace memprof::types {
namespace {

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return text.starts_with(prefix); });
}

// As those of pthread_mutex_t are.
bool has_only_reserved_members(const Type& record) {
  return !record.members.empty() && std::ranges::all_of(record.members, [](const Member& member) {
    return member.name.starts_with("__");
  });
}

}  // namespace

std::string_view member_name(const symbols::Die& member) {
  const std::string_view name = member.name();
  // gcc says "_vptr.Shape", and clang "_vptr$Shape".
  if (name.starts_with("_vptr")) {
    return "_vptr";
  }
  const bool is_numbered = name.size() > 2 && name.starts_with("__") &&
                           name.find_first_not_of("0123456789", 2) == std::string_view::npos;
  return is_numbered && language_of(member) == Language::kRust ? name.substr(2) : name;
}

bool is_buffer_name(std::string_view name) {
  return starts_with_any(name, {"__gnu_cxx::__aligned_membuf<", "__gnu_cxx::__aligned_buffer<"}) &&
         name.ends_with('>');
}

void mark_library_type(Type& record) {
  if (record.language != Language::kRust) {
    record.is_library = starts_with_any(record.name, {"std::", "__", "boost::", "absl::"}) ||
                        has_only_reserved_members(record);
    return;
  }
  // A reference to a slice or a trait object is a struct too.
  record.is_opaque =
      starts_with_any(record.name, {"std::", "core::", "alloc::", "hashbrown::", "&", "*"});
  record.is_library = record.is_opaque || record.name.starts_with('(');
  record.is_counted_block =
      !record.members.empty() &&
      starts_with_any(record.name,
                      {"alloc::sync::ArcInner<", "alloc::rc::RcInner<", "alloc::rc::RcBox<"});
}

bool is_wrapper(const Type& record) {
  // The link of a list's node is all that the node has, and still worth its name.
  return record.is_library && record.members.size() == 1 &&
         record.members.front().type->name != record.name + "*";
}

bool holds_slice(const Type& block) {
  const Type& value = *block.members.back().type;
  const std::string_view held = std::string_view(block.name).substr(block.name.find('<'));
  return (held.starts_with("<[") || held == "<str>") && value.kind != TypeKind::kArray &&
         value.size != 0;
}

std::optional<std::uint64_t> descriptor_size(const symbols::Die& array, std::size_t rank) {
  constexpr std::uint64_t kFixedPart = 40;
  constexpr std::uint64_t kEachDimension = 24;
  const auto unit = array.unit();
  auto location = array.attribute(DW_AT_data_location);
  Dwarf_Op* first = nullptr;
  std::size_t count = 0;
  const bool starts_with_address = location && dwarf_getlocation(&*location, &first, &count) == 0 &&
                                   count == 2 && first[0].atom == DW_OP_push_object_address &&
                                   first[1].atom == DW_OP_deref;
  return starts_with_address && unit && unit->text(DW_AT_producer).starts_with("GNU ")
             ? std::optional(kFixedPart + kEachDimension * rank)
             : std::nullopt;
}

}  // namespace memprof::types
