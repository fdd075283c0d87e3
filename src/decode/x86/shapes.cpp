#include "shapes.h"

namespace memprof::decode::x86 {
namespace {

// A head is the bytes before an instruction's numbers. No head is the start of another.
constexpr std::size_t kLongestKnownHead = 5;

// The head's bytes under a bit that marks their end, so that no key is zero.
std::uint64_t key_of_head(std::uint64_t first_bytes, std::size_t head_size) {
  const std::uint64_t marker = std::uint64_t{1} << (8 * head_size);
  return marker | (first_bytes & (marker - 1));
}

InstructionShape shape_of(const ZydisDecodedInstruction& info) {
  const auto& raw = info.raw;
  return {.length = info.length,
          .displacement = {raw.disp.offset, static_cast<std::uint8_t>(raw.disp.size / 8)},
          .immediate = {raw.imm[0].offset, static_cast<std::uint8_t>(raw.imm[0].size / 8)},
          .rip_relative = raw.modrm.mod == 0 && raw.modrm.rm == 5,
          .branches = raw.imm[0].is_relative == ZYAN_TRUE,
          .jumps_indirectly = info.mnemonic == ZYDIS_MNEMONIC_JMP && raw.imm[0].size == 0};
}

std::size_t head_size_of(const InstructionShape& shape) {
  return shape.displacement.size != 0 ? shape.displacement.offset
         : shape.immediate.size != 0  ? shape.immediate.offset
                                      : shape.length;
}

}  // namespace

std::uint64_t EncodedNumber::value_in(Bytes instruction) const {
  const std::byte* at = &instruction[offset];
  return static_cast<std::uint64_t>(size == 1   ? load<std::int8_t>(at)
                                    : size == 2 ? load<std::int16_t>(at)
                                    : size == 4 ? load<std::int32_t>(at)
                                                : load<std::int64_t>(at));
}

ShapeReader::ShapeReader() {
  ZydisDecoderInit(&decoder_, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecoderEnableMode(&decoder_, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
}

ShapeReader::Known& ShapeReader::slot_for(std::uint64_t key) {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  return known_[((key * kGoldenRatio) >> 48) % known_.size()];
}

std::optional<InstructionShape> ShapeReader::read(Bytes code) {
  const bool has_room = code.size() >= ZYDIS_MAX_INSTRUCTION_LENGTH;
  const std::uint64_t first_bytes = has_room ? load<std::uint64_t>(code.data()) : 0;
  for (std::size_t size = 1; has_room && size <= kLongestKnownHead; ++size) {
    const std::uint64_t key = key_of_head(first_bytes, size);
    if (const Known& known = slot_for(key); known.key == key) {
      return known.shape;
    }
  }
  ZydisDecodedInstruction info;
  if (ZYAN_FAILED(
          ZydisDecoderDecodeInstruction(&decoder_, nullptr, code.data(), code.size(), &info))) {
    return std::nullopt;
  }
  const InstructionShape shape = shape_of(info);
  if (has_room && head_size_of(shape) <= kLongestKnownHead) {
    const std::uint64_t key = key_of_head(first_bytes, head_size_of(shape));
    slot_for(key) = {key, shape};
  }
  return shape;
}

}  // namespace memprof::decode::x86
