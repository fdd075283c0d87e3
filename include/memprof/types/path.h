#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "memprof/types/type.h"

namespace memprof::types {

// The way from a type down to the member that an access starts in. Making one allocates nothing.
class Path {
 public:
  struct Step {
    const Type* type;
    std::uint64_t offset;  // of the access, in `type`
    const Member* member;  // that leads to the next step; null from an array, and in the last
    // Several members of this union have the next step's member in common, and `member` is one.
    bool is_shared;
  };

  enum class End : std::uint8_t {
    kLeaf,
    kHole,     // no member of the last step is there
    kSeveral,  // members of a union, or bit-fields, of which the access may mean any
  };

  // `width` is in bytes, and zero if it is not known.
  Path(TypeOffset place, std::uint32_t width);

  std::span<const Step> steps() const { return std::span(steps_).first(size_); }
  const Step& last() const { return steps_[size_ - 1]; }
  End end() const { return end_; }
  std::uint32_t width() const { return width_; }

  // Equal for two paths that differ only in their array indexes.
  std::uint64_t key() const { return key_; }
  // The offset of the access in a step's type, were every array index zero.
  std::uint64_t folded_offset(std::size_t step) const;
  // For a shared step, and for the last at End::kSeveral.
  std::vector<const Member*> choices(const Step& step) const;
  // A compiler could have meant this: the access is in no hole, and if it starts inside a scalar it
  // ends there too.
  bool is_natural() const;

 private:
  static constexpr std::size_t kMostSteps = 32;

  bool descend(Step& step);

  std::array<Step, kMostSteps> steps_;
  std::size_t size_ = 0;
  End end_ = End::kLeaf;
  std::uint32_t width_;
  std::uint64_t key_;
};

// Whether `type` repeats all of `header`'s members and then adds its own, as C's structs do when a
// macro stands in for a base class.
bool repeats_header(const Type& type, const Type& header);

// Whether `inner` is a part of `outer`, so that both name the same byte.
bool contains(TypeOffset outer, TypeOffset inner);

// A path as a user would say it. It starts at the first type that is not a library's, so the node
// of a std::map<int, Order> gives Order::price, and it stops before a library member's insides.
struct FieldName {
  std::size_t type_step = 0;   // the type that is named
  std::size_t field_step = 0;  // the member that is named; for an array, its element
  std::string owner;           // the type, or the base class of it that declares the member
  // "pos.x", "cells[].next", "{i|d}"; empty in a hole, a scalar or a wrapper of one
  std::string member;
};

FieldName name_of(const Path& path);

// Of one of a union's members or of several bit-fields. An anonymous struct goes by its first.
std::string choice_name(const Member& member);

// The user's type in a library's node or control block, or else the type itself.
const Type& payload_of(const Type& type);

}  // namespace memprof::types
