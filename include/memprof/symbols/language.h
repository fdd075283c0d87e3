#pragma once

#include <cstdint>
#include <string_view>

namespace memprof::symbols {

class Die;

// The language that some code or type was written in.
enum class Language : std::uint8_t { kOther, kC, kCxx, kRust, kGo, kFortran };

// That of the entry's unit.
Language language_of(const Die& die);
// By the way it is mangled. A plain name could be of any language, and gives kOther.
Language language_of_symbol(std::string_view symbol);

}  // namespace memprof::symbols
