#pragma once

#include <array>
#include <string_view>

namespace memprof::counting {

// Intel's issue slots, and the four events of level 1 that divide them.
inline constexpr std::string_view kSlotsEvent = "slots";
inline constexpr std::array<std::string_view, 4> kTopDownEvents{
    "topdown-retiring", "topdown-bad-spec", "topdown-fe-bound", "topdown-be-bound"};

}  // namespace memprof::counting
