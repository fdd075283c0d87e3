#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "memprof/symbols/die.h"
#include "memprof/types/type.h"

// What each language's compiler and standard library mean by their types, beyond what DWARF says.
namespace memprof::types {

using symbols::Language;

// As the source would spell it.
std::string_view member_name(const symbols::Die& member);

bool is_buffer_name(std::string_view name);
// Sets is_library, is_opaque and is_counted_block, once the record has its members.
void mark_library_type(Type& record);
// Once the members that take no room are gone.
bool is_wrapper(const Type& record);
// Of a counted block. rustc declares the value of an Arc<[T]> as a single T.
bool holds_slice(const Type& block);

// Of a Fortran array whose elements are elsewhere. Nothing unless the layout is gfortran's.
std::optional<std::uint64_t> descriptor_size(const symbols::Die& array, std::size_t rank);

}  // namespace memprof::types
