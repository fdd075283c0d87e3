#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace memprof::access {

// Equal names have equal ids. Workers race for them, so no output may depend on an id's value.
enum NameId : std::uint32_t { kNoName };

struct Name {
  std::string text;
  // The real name is not known, and `text` only says where the thing is: "in libz.so.1".
  bool is_hint = false;
  // A hint that gives the start of a function in a stripped binary: "libz.so.1+0x4b20".
  bool is_nameless_function = false;
};

// Lets samples be grouped by integers. Threads may share it.
class NamePool {
 public:
  NameId name(std::string text) { return intern({std::move(text)}); }
  NameId hint(std::string text) { return intern({std::move(text), true}); }
  NameId nameless_function(std::string text) { return intern({std::move(text), true, true}); }

  // The reference stays valid. kNoName has empty text.
  const Name& operator[](NameId id) const;
  // By id, each name's place in alphabetical order. Hints come after names, and kNoName last.
  std::vector<std::uint32_t> ranks() const;

 private:
  NameId intern(Name name);

  mutable std::mutex mutex_;
  std::deque<Name> names_{Name{}};
  std::array<std::unordered_map<std::string_view, NameId>, 2> ids_;  // by is_hint
  mutable std::vector<std::uint32_t> order_;  // of the names that ranks() has seen
};

}  // namespace memprof::access
