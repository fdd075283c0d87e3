#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "memprof/render/render.h"

namespace memprof::render {

// Each takes valid UTF-8 and gives at most `width` columns, with ".." for what it leaves out.
std::string shorten_middle(std::string_view text, std::size_t width);
std::string shorten_end(std::string_view text, std::size_t width);

// The shortest that shorten_symbol makes it before it cuts into a word.
std::string brief_symbol(std::string_view name);

}  // namespace memprof::render
