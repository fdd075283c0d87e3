#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "debug_index.h"
#include "memprof/types/type.h"

namespace memprof::types {

// Makes a Type from its DWARF, once. What a pointer points to is read only when it is asked for.
class TypeReader {
 public:
  explicit TypeReader(DebugIndex& index) : index_(index) {}

  // Null for void and for a function, and if the type contains itself or is nested absurdly deep.
  const Type* read(const std::optional<Die>& type);
  const Type* pointee(const Type& pointer);

 private:
  // A Type, or why there is none.
  struct Read {
    const Type* type = nullptr;
    int depth = 0;  // of nesting
    bool failed = false;
  };

  Read read_at(const std::optional<Die>& spelled, int depth);
  Read read_new(const Die& die, std::string_view alias, int depth);
  Read read_array(const Die& die, int depth);
  Read read_record(const Die& die, std::string_view alias, int depth);
  Read read_buffer(const Die& die, Type buffer, int depth);
  const Type* keep(Type type);

  DebugIndex& index_;
  std::deque<Type> types_;
  std::map<std::pair<const void*, std::string_view>, Read> known_;  // by entry and alias
  std::unordered_map<const Type*, std::optional<Die>> targets_;     // of pointers
};

}  // namespace memprof::types
