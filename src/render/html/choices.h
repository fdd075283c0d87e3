#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "memprof/table/cube.h"

namespace memprof::render {

// A value of one of the cube's keys.
struct Choice {
  std::size_t key = 0;
  std::size_t value = 0;
};

// Finds the names that set the page's filter. It goes by the whole name, since two that were
// shortened may look alike. The cube must outlive it.
class Choices {
 public:
  explicit Choices(const table::Cube& cube);

  // `key` is that of the name's column.
  std::optional<Choice> find(std::string_view key, std::string_view name) const;

 private:
  std::map<std::pair<std::string_view, std::string>, Choice> choices_;
};

}  // namespace memprof::render
