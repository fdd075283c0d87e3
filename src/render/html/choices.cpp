#include "choices.h"

#include "../formats.h"

namespace memprof::render {

Choices::Choices(const table::Cube& cube) {
  for (std::size_t key = 0; key < cube.keys.size(); ++key) {
    const auto& [column, values] = cube.keys[key];
    for (std::size_t value = 0; value < values.size(); ++value) {
      if (!values[value].selects.empty()) {
        choices_.try_emplace({column.key, plain_text(values[value].name)}, Choice{key, value});
      }
    }
  }
}

std::optional<Choice> Choices::find(std::string_view key, std::string_view name) const {
  auto found = choices_.find({key, std::string(name)});
  // Some tables also say where a variable is defined, and --where takes that form too.
  if (found == choices_.end() && key == "object") {
    found = choices_.find({key, std::string(name.substr(0, name.rfind(" defined at ")))});
  }
  return found != choices_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace memprof::render
