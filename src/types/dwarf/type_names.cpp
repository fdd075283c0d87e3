#include <fmt/core.h>

#include "type_reader.h"

namespace memprof::types {
namespace {

constexpr int kDeepestSpelling = 16;
constexpr std::size_t kMostDimensions = 16;

std::string spell(const std::optional<Die>& maybe, DebugInfo& debug_info, int depth) {
  if (!maybe || depth > kDeepestSpelling) {
    return maybe ? "?" : "void";
  }
  const Die type = maybe->past_signature();
  const auto inner = [&] { return spell(type.type(), debug_info, depth + 1); };
  switch (type.tag()) {
    case DW_TAG_pointer_type:
      return inner() + "*";
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
      return inner() + "&";
    case DW_TAG_const_type:
    case DW_TAG_volatile_type:
    case DW_TAG_restrict_type:
      return inner();
    case DW_TAG_atomic_type:
      return "_Atomic " + inner();
    case DW_TAG_subroutine_type:
      return "function";
    case DW_TAG_ptr_to_member_type:
      return "pointer to member";
    case DW_TAG_array_type: {
      std::string text = inner();
      for (const std::uint64_t length : dimensions_of(type)) {
        text += length != 0 ? fmt::format("[{}]", length) : "[]";
      }
      return text;
    }
    case DW_TAG_base_type:
      return std::string(type.name());
    default:
      return tagged_name(type, "", debug_info);
  }
}

}  // namespace

std::string spelling_of(const Die& type, DebugInfo& debug_info) {
  return spell(type, debug_info, 0);
}

std::string tagged_name(const Die& type, std::string_view alias, DebugInfo& debug_info) {
  const std::string_view name = type.name().empty() ? alias : type.name();
  if (!name.empty()) {
    return debug_info.prefix_of(type) + std::string(name);
  }
  const std::string_view kind = type.tag() == DW_TAG_union_type ? "union"
                                : type.is_record()              ? "struct"
                                                                : "enum";
  const std::string_view file = type.declaring_file();
  return fmt::format("{}({} at {}{}{})", debug_info.prefix_of(type), kind,
                     file.substr(file.rfind('/') + 1), file.empty() ? "line " : ":",
                     type.number(DW_AT_decl_line).value_or(0));
}

std::vector<std::uint64_t> dimensions_of(const Die& array) {
  std::vector<std::uint64_t> lengths;
  array.for_each_child([&](const Die& range) {
    if (range.tag() != DW_TAG_subrange_type || lengths.size() == kMostDimensions) {
      return;
    }
    const auto upper = range.number(DW_AT_upper_bound);
    const std::uint64_t length =
        range.number(DW_AT_count)
            .value_or(upper ? *upper + 1 - range.number(DW_AT_lower_bound).value_or(0) : 0);
    lengths.push_back(length);
  });
  return lengths;
}

}  // namespace memprof::types
