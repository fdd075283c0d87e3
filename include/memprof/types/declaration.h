#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/types/type.h"

// Prints a struct's declaration with its members rearranged, in the struct's own language, to be
// pasted over the old one. Members go by their indexes in Type::members.
namespace memprof::types {

// Why a type's declaration cannot be rewritten.
enum class Obstacle : std::uint8_t {
  kNotStruct,  // a scalar, an array, or a struct that is defined nowhere
  kLibrary,    // a library or a system header declares it
  kLanguage,
  kUnion,  // or a Rust enum
  kTuple,
  kUnnamed,
  kPacked,
  kVirtualBase,
  kUnspellable,  // source code cannot say its name, or a member's type
  kUnexplained,  // the ABI's rules do not give the layout that it has
};

// See Obstacle::kLibrary.
bool is_from_library(const Type& record);
std::optional<Obstacle> obstacle_to_rewriting(const Type& record);
// Follows the type's name in a sentence: "is packed".
std::string_view obstacle_text(Obstacle obstacle);

struct Declaration {
  std::string name;  // as `text` declares it, without namespaces
  // Whole lines. It has no control character but their ends, whatever the debug info holds.
  std::string text;
  std::uint64_t size = 0;
  std::uint64_t alignment = 1;
  // The new offset of each of Type::members. Nothing for one that was left out.
  std::vector<std::optional<std::uint64_t>> offsets;
  // Sentences on what else the user must see to, such as an allocator that honours the alignment.
  std::vector<std::string> cautions;

  // Of reordered(): the group lies on as few lines as it can only in an object that starts on a
  // line, and aligning the type would not change its size. `text` does not align it.
  bool gains_from_alignment = false;
};

struct Arrangement {
  struct Entry {
    std::size_t member = 0;
    // It shares no cache line with the members before it. Go and Fortran cannot align a type, so
    // there a whole line of padding comes first.
    bool starts_line = false;
  };

  // Of a new struct, which has just the members that are listed. If it is empty the record itself
  // is declared, and its bases and vtable pointer stay where they are, listed or not.
  std::string name;
  std::vector<Entry> members;
  bool fills_lines = false;  // the whole is aligned and padded to a line
  std::uint64_t line_size = 64;
};

// All of a record's members, in the order that they have.
Arrangement arrangement_of(const Type& record);

// These three give nothing for a type that has an obstacle.

// Nothing also if the arrangement is not legal, as when a base is to start a line or a flexible
// array is not last.
std::optional<Declaration> declare(const Type& record, const Arrangement& arrangement);

// `together` come first and adjacent, and the rest leave few holes. Bases, the vtable pointer and a
// C struct's header stay in front, a run of bit-fields stays whole, and a flexible array stays
// last. It is larger than the record only if no such order was found that is not.
std::optional<Declaration> reordered(const Type& record, std::span<const std::size_t> together,
                                     std::uint64_t line_size);

struct SplitDeclarations {
  Declaration hot;   // has the record's name, and whatever must stay in front
  Declaration cold;  // NameCold or name_cold, for a parallel array

  std::string text() const { return hot.text + "\n" + cold.text; }
};

// Nothing also if either part would be empty, or the record ends in a flexible array.
std::optional<SplitDeclarations> split(const Type& record, std::span<const std::size_t> hot);

}  // namespace memprof::types
