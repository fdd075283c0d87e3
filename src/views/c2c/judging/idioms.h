#pragma once

#include <cstdint>
#include <string>

#include "memprof/symbols/language.h"
#include "memprof/types/type.h"

namespace memprof::c2c {

// How a language keeps data apart, as parts of a sentence. Go and Fortran cannot align a type, so
// there a whole line of padding stands in. Any other language gets plain words.
class Idioms {
 public:
  Idioms(symbols::Language language, std::uint32_t line_size)
      : language_(language), line_size_(line_size) {}

  // These two go in brackets, after the names.
  std::string for_fields() const;
  std::string for_variables() const;
  // Gives each object its lines: "align Slot to 64 bytes (...)", or "wrap each in ...".
  std::string fill_lines(const types::Type& type) const;
  // For allocations of any type.
  std::string pad_allocations() const;
  // A sentence after a space, or nothing if the language's allocator keeps a type's alignment.
  std::string on_allocator() const;

  // A struct that holds one `type` and fills its lines. Empty if it cannot be printed.
  std::string wrapper(const types::Type& type) const;

 private:
  symbols::Language language_;
  std::uint32_t line_size_;
};

// As the language's source would have it inside its own module: Stats for main.Stats.
std::string plain_name(const types::Type& type);

}  // namespace memprof::c2c
