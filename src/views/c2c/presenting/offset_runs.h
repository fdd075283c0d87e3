#pragma once

#include <vector>

#include "memprof/views/c2c/contention.h"

namespace memprof::c2c {

// Neighbouring offsets that would each get the same row, as the bytes of a buffer do.
struct OffsetRun {
  Offset all;  // the first, with the threads, code and sums of the others added
  const Offset* last = nullptr;
};

// In order. Most runs are of one offset.
std::vector<OffsetRun> fold_offsets(const std::vector<Offset>& offsets);

}  // namespace memprof::c2c
