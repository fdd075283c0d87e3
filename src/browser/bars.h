#pragma once

#include <cstddef>
#include <string_view>

#include "scene.h"
#include "terminal.h"

// The lines above and below the content.
namespace memprof::browser {

ScreenLine tab_bar(const Scene& first_of_path);
// "perf.data > Particle::x > advance: Source". Long names are shortened, and then the first go.
ScreenLine path_bar(std::string_view title, const Choices& choices, std::string_view name,
                    std::size_t width);
// `right` is left out if there is no room for both.
ScreenLine status_bar(std::string_view left, std::string_view right, std::size_t width);

}  // namespace memprof::browser
