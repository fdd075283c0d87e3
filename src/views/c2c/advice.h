#pragma once

#include <cstdint>
#include <string>

#include "judgement.h"

namespace memprof::c2c {

// One sentence. The line lacks only this. The judgement may say more than the line's verdict does.
std::string advise(const Line& line, const Judgement& judgement, std::uint32_t line_size);

}  // namespace memprof::c2c
