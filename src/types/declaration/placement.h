#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "memprof/types/type.h"

// Where a compiler puts the members of a struct: the System V and Itanium C++ ABIs' rules, which
// Go, gfortran and Rust's repr(C) follow too.
namespace memprof::types {

struct PlacedMember {
  const Member* member = nullptr;
  bool starts_line = false;

  // place() sets the rest.
  std::uint64_t first_bit = 0;         // from the start of the struct
  std::uint64_t padding = 0;           // bytes to be declared in front of it
  std::uint64_t stated_alignment = 0;  // to be declared on it, unless it is zero
};

struct PlacementRules {
  bool is_new_struct = false;  // it has none of the record's bases, nor its stated alignment
  bool fills_lines = false;
  std::uint64_t line_size = 0;
};

struct Placement {
  std::vector<PlacedMember> members;
  std::uint64_t size = 0;
  std::uint64_t alignment = 1;
  bool states_alignment = false;
  std::uint64_t tail_padding = 0;  // bytes to be declared after the last member
};

constexpr std::uint64_t align_up(std::uint64_t value, std::uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

bool can_align_types(symbols::Language language);
// A base or the vtable pointer, which the compiler puts in front of the declared members.
bool is_inherited(const Type& record, const Member& member);
// With the empty ones, in the order of their declarations.
std::vector<const Member*> declared_members(const Type& record);

struct BitRange {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
};

// The bits that a member takes if the one before it ends at `cursor`.
BitRange bits_after(std::uint64_t cursor, const Member& member);

// Whether the rules give the layout that the record has. Only then can they be trusted with
// another, and only such a record may be passed to place().
bool follows_abi(const Type& record);

// Where the declared members can be sure to start, past the inherited ones.
std::uint64_t inherited_size(const Type& record);

// `members` are not inherited ones. Nothing if where they would lie cannot be known.
std::optional<Placement> place(const Type& record, std::vector<PlacedMember> members,
                               const PlacementRules& rules);

}  // namespace memprof::types
