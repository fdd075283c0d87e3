#pragma once

#include "memprof/symbols/binary.h"
#include "memprof/symbols/die.h"

namespace memprof::symbols {

// Of a function, or of an inlined call of one.
Signature signature_of(const Die& function);

}  // namespace memprof::symbols
