#pragma once

#include <cstdint>
#include <vector>

#include "architecture.h"
#include "memprof/decode/code_image.h"

namespace memprof::decode {

// The places in a binary's code that anything in the binary leads to: a branch, a jump table, a
// label whose address is taken. A function's own code does not show them all, since its cold part
// and hand-written neighbours jump into its middle. A false target costs one address and a missed
// one gives a wrong address, so this errs towards too many.
class JumpTargets {
 public:
  // Reads the whole image, a piece at a time, and keeps one bit for each byte of code.
  JumpTargets(const InstructionSetOps& ops, const CodeImage& image);

  bool contains(std::uint64_t address) const;

 private:
  struct CodeSegment {
    AddressRange range;
    std::vector<bool> is_target;
  };

  // False if the address is not in code.
  bool mark(std::uint64_t address);
  bool is_code(std::uint64_t address) const;
  void mark_pointers(Bytes bytes, std::uint64_t address);
  void mark_tables(const CodeImage& image, Bytes bytes, std::uint64_t address,
                   const std::vector<std::uint64_t>& tables);

  std::vector<CodeSegment> segments_;
};

}  // namespace memprof::decode
