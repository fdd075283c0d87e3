#include <string>

#include "dwarf/language.h"
#include "inference.h"

namespace memprof::types {
namespace {

// The first type parameter of a generic function, or of the type that it is a method of.
std::optional<Die> first_type_parameter(const Die& function) {
  std::optional<Die> type;
  function.reference(DW_AT_abstract_origin)
      .value_or(function)
      .for_each_child([&](const Die& child) {
        if (!type && child.tag() == DW_TAG_template_type_parameter) {
          type = child.type();
        }
      });
  return type;
}

bool knows_only_sizes(const std::string& name) {
  return name.starts_with("alloc::alloc::") || name.starts_with("alloc::raw_vec::") ||
         name.starts_with("alloc::boxed::box_new_uninit") || name.starts_with("std::alloc::") ||
         name.starts_with("std::sys::alloc::");
}

}  // namespace

// Rust's collections allocate through code that has only a size and an alignment, so no pointer has
// the element's type. The innermost generic function around that code has it as a parameter.
RustAllocation rust_allocation(DebugProgram& program, std::uint64_t call_address) {
  const std::vector<Die> chain = program.inline_chain_at(call_address);
  if (chain.empty()) {
    // Some of the standard library comes without debug info. Both manglings spell the module so.
    return {.is_in_allocator =
                program.symbol_at(call_address).find("5alloc7raw_vec") != std::string_view::npos};
  }
  if (language_of(chain.front()) != Language::kRust) {
    return {};
  }
  for (const Die& function : chain) {
    const std::string name =
        program.debug_info().prefix_of(function) + std::string(function.name());
    // The copies of RawVec::grow_one for types of one size are merged, and named for any of them.
    const bool is_inlined = function.tag() == DW_TAG_inlined_subroutine;
    if (name.starts_with("alloc::vec::Vec<") ||
        name.starts_with("alloc::collections::vec_deque::VecDeque<") ||
        (name.starts_with("alloc::boxed::") && function.name().starts_with("new<")) ||
        (name.starts_with("alloc::raw_vec::RawVec<") && is_inlined)) {
      return {program.read_type(first_type_parameter(function))};
    }
    if (!knows_only_sizes(name)) {
      return {};
    }
  }
  return {.is_in_allocator = true};
}

}  // namespace memprof::types
