#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "memprof/symbols/debug_info.h"
#include "memprof/symbols/die.h"
#include "memprof/types/type.h"

namespace memprof::types {

using symbols::DebugInfo;
using symbols::Die;

// A type as its declaration spells it, with typedefs and no qualifiers: "node_t*", "float[3]".
std::string spelling_of(const Die& type, DebugInfo& debug_info);

// A struct, union or enum, with its prefix. One with no name takes `alias`, if that is not empty.
std::string tagged_name(const Die& type, std::string_view alias, DebugInfo& debug_info);

// The lengths of an array, outermost first. Zero stands for one that is not a constant.
std::vector<std::uint64_t> dimensions_of(const Die& array);

// Makes a Type from its DWARF, once. What a pointer points to is read only when it is asked for.
class TypeReader {
 public:
  explicit TypeReader(DebugInfo& debug_info) : debug_info_(debug_info) {}

  // Null for void and for a function, and if the type contains itself or is nested absurdly deep.
  const Type* read(const std::optional<Die>& type);
  const Type* pointee(const Type& pointer);

 private:
  // A Type, or why there is none.
  struct ReadResult {
    const Type* type = nullptr;
    int depth = 0;  // of nesting
    bool failed = false;
  };

  ReadResult read_at(const std::optional<Die>& spelled, int depth);
  ReadResult read_new(const Die& die, std::string_view alias, int depth);
  ReadResult read_array(const Die& die, int depth);
  ReadResult read_record(const Die& die, std::string_view alias, int depth);
  ReadResult read_buffer(const Die& die, Type buffer, int depth);
  const Type* keep(Type type);

  DebugInfo& debug_info_;
  std::deque<Type> types_;
  std::map<std::pair<const void*, std::string_view>, ReadResult> known_;  // by entry and alias
  std::unordered_map<const Type*, std::optional<Die>> targets_;           // of pointers
};

// A data member or base class, placed. Nothing if its place is not a constant.
std::optional<Member> place_member(const Die& die, const Type& type);

// Sorts a struct's members, settles their sizes, and drops those that take no room or do not fit.
void arrange_members(Type& record);

}  // namespace memprof::types
