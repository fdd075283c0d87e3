#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "memprof/symbols/debug_info.h"
#include "memprof/symbols/die.h"
#include "memprof/types/type.h"

namespace memprof::types {

using symbols::DebugInfo;
using symbols::Die;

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
  ReadResult read_descriptor(const Die& die);
  ReadResult read_record(const Die& die, std::string_view alias, int depth);
  ReadResult read_buffer(const Die& die, Type buffer, int depth);
  const Type* keep(Type type);

  DebugInfo& debug_info_;
  std::deque<Type> types_;
  std::map<std::pair<const void*, std::string_view>, ReadResult> known_;  // by entry and alias
  std::unordered_map<const Type*, std::optional<Die>> targets_;           // of pointers
};

}  // namespace memprof::types
