#pragma once

#include <cstddef>
#include <type_traits>

// An id is an enum without enumerators, such as `enum class NameId : std::uint32_t {}`. It compares
// and hashes as its integer does, but one kind cannot be passed for another.
namespace memprof {

template <typename Id>
  requires std::is_enum_v<Id>
constexpr std::size_t index_of(Id id) {
  return static_cast<std::size_t>(id);
}

template <typename Id>
  requires std::is_enum_v<Id>
constexpr Id id_at(std::size_t index) {
  return static_cast<Id>(index);
}

}  // namespace memprof
