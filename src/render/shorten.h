#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace memprof::render {

// Each takes valid UTF-8 and gives at most `width` columns, with ".." for what it leaves out.
std::string shorten_middle(std::string_view text, std::size_t width);
// Template arguments and the return type go first, then function arguments, and only then the
// middle. A source line first loses all but the last of the lines that it is inlined at.
std::string shorten_symbol(std::string_view name, std::size_t width);

// The shortest that shorten_symbol makes it before it cuts into a word.
std::string brief_symbol(std::string_view name);

}  // namespace memprof::render
