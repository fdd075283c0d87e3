#pragma once

#include <Zydis/Decoder.h>

#include "memprof/runahead/runahead.h"
#include "runahead/decoder/instruction.h"

namespace memprof::runahead {

// Decodes what decode_integer leaves, behind a cache. A hit must match the bytes just read, so
// code may be rewritten or unmapped at any time. It starts as zeros.
class CachingDecoder {
 public:
  // Valid until the next call. Null if the bytes are no instruction, or there is no Zydis.
  const WideInstruction* decode(const ZydisFunctions& zydis, std::uint64_t ip,
                                const CodeBytes& code);

 private:
  struct Entry {
    std::uint64_t bytes[2];
    WideInstruction instruction;
  };
  static constexpr unsigned kEntries = 256;

  bool run_zydis(const ZydisFunctions& zydis, const CodeBytes& code);

  // Here rather than on the thread's stack, which may be small.
  ZydisDecodedInstruction decoded_;
  ZydisDecodedOperand operands_[ZYDIS_MAX_OPERAND_COUNT];
  Entry entries_[kEntries];
};

}  // namespace memprof::runahead
