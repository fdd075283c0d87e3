#pragma once

#include <Zydis/Mnemonic.h>

#include "runahead/decoder/instruction.h"
#include "runahead/interpreter/vector_registers.h"

// The labels of an SSE instruction and its AVX form, and of an instruction that has only one.
#define MEMPROF_SSE_AVX(name) \
  case ZYDIS_MNEMONIC_##name: \
  case ZYDIS_MNEMONIC_V##name
#define MEMPROF_ONLY(name) case ZYDIS_MNEMONIC_##name

namespace memprof::runahead {

// A vector instruction as a function of its inputs, with no regard to where they are or to masking.
// A general or mask register is the start of a vector. A comparison that writes a mask register
// gives elements of ones and zeros, like one that writes a vector.
struct VectorStep {
  const WideInstruction& in;
  const CpuFeatures& cpu;
  Vector first = {};
  Vector second = {};
  Vector third = {};
  Vector old_target = {};
  Vector result = {};
  std::uint32_t flags = 0;

  unsigned count(unsigned element_size) const { return in.vector_size / element_size; }
  unsigned immediate() const { return static_cast<std::uint8_t>(in.immediate); }
};

// The top bit of each of the first `count` elements.
std::uint64_t sign_bits(const Vector& vector, unsigned element_size, unsigned count);

// Each is in the file of its name, and is false for an instruction that is not one of its own.
bool move_vectors(VectorStep& step);
bool compute_lanes(VectorStep& step);
bool compute_elements(VectorStep& step);
bool compute_masks(VectorStep& step);

}  // namespace memprof::runahead
