#include "random_case.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

#include "runahead/decoder/instruction.h"

namespace memprof::runahead {
namespace {

constexpr std::size_t kPoolBytes = 1 << 18;

unsigned number_of(ZydisRegister name) { return static_cast<unsigned>(ZydisRegisterGetId(name)); }

std::uint64_t thread_pointer() {
  std::uint64_t base = 0;
  asm("mov %%fs:0, %0" : "=r"(base));
  return base;
}

}  // namespace

RandomCases::RandomCases(Encoding encoding, std::uint64_t seed)
    : encoding_(encoding),
      random_(seed),
      memory_(5 * 4096, MAP_32BIT),
      can_execute_(mprotect(memory_.data(), 4096, PROT_READ | PROT_WRITE | PROT_EXEC) == 0) {
  ZydisDecoderInit(&decoder_, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  // Runs of edge cases, of modest floats and doubles, and of text with few different letters.
  while (pool_.size() < kPoolBytes) {
    const std::uint64_t kind = below(5);
    for (int i = 0; i < 16; ++i) {
      const auto modest = [&] { return (static_cast<double>(below(64)) - 24) / 4; };
      const std::array floats = {static_cast<float>(modest()), static_cast<float>(modest())};
      const std::uint64_t word = kind == 0   ? std::bit_cast<std::uint64_t>(modest())
                                 : kind == 1 ? std::bit_cast<std::uint64_t>(floats)
                                 : kind == 2 ? random_() & 0x0141034101430141
                                             : draw_integer();
      pool_.resize(pool_.size() + sizeof word);
      std::memcpy(&pool_[pool_.size() - sizeof word], &word, sizeof word);
    }
  }
}

std::uint64_t RandomCases::draw_integer() {
  switch (below(6)) {
    case 0:
      return below(4) - 1;
    case 1:
      return below(70);
    case 2:
      return (std::uint64_t{1} << (8 * (1 << below(4)) - 1)) + below(3) - 1;
    case 3:
      return random_() >> below(64);
    default:
      return random_();
  }
}

void RandomCases::fill(std::uint8_t* bytes, std::size_t size) {
  std::memcpy(bytes, &pool_[below((kPoolBytes - size) / 8) * 8], size);
}

void RandomCases::draw_bytes() {
  const std::array words = {random_(), random_(), random_()};
  std::memcpy(bytes_.data(), words.data(), bytes_.size());
  std::size_t at = 0;
  const auto put = [&](std::uint64_t byte) { bytes_[at++] = static_cast<std::uint8_t>(byte); };
  if (below(12) == 0) {
    put(std::array{0x64U, 0x67U, 0xf0U, 0x2eU}[below(4)]);
  }
  const std::uint64_t map = std::array{1U, 1U, 1U, 2U, 2U, 3U}[below(6)];
  const std::uint64_t no_register = below(2) == 0 ? 0x78 : 0;
  if (encoding_ == Encoding::kVex) {
    put(0xc4);
    put((random_() & 0xe0) | map);
    put(random_() | no_register);
  } else if (encoding_ == Encoding::kEvex) {
    put(0x62);
    put((random_() & 0xf0) | map);
    put(random_() | no_register | 0x4);
    put((random_() & (below(2) == 0 ? 0xef : 0x68)) | (below(6) == 0 ? 0x10 : 0) |
        no_register % 16);
  } else {
    for (const unsigned prefix : {0x66U, below(2) == 0 ? 0xf2U : 0xf3U, 0x40U + bytes_[20] % 16U}) {
      if (below(3) == 0) {
        put(prefix);
      }
    }
    if (encoding_ == Encoding::kX87) {
      put(0xd8 + below(8));
    } else if (encoding_ == Encoding::kEscaped) {
      put(0x0f);
      if (map > 1) {
        put(map == 2 ? 0x38 : 0x3a);
      }
    }
  }
  std::uint8_t& modrm = bytes_[encoding_ == Encoding::kX87 ? at : at + 1];
  if (below(3) == 0) {
    modrm |= 0xc0;
  } else if (below(3) == 0) {  // With an index.
    modrm = static_cast<std::uint8_t>((modrm & 0xb8) | 4);
  }
}

bool RandomCases::draw_instruction() {
  draw_bytes();
  ZydisDecodedInstruction& info = instruction_.info;
  if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder_, bytes_.data(), bytes_.size(), &info,
                                         instruction_.operands))) {
    return false;
  }
  if (info.raw.imm[0].size == 8 && below(2) == 0) {
    bytes_[info.raw.imm[0].offset] %= 18;
  }
  for (const auto& operand : std::span(instruction_.operands, info.operand_count)) {
    if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY) {
      continue;
    }
    const ZydisRegister base = operand.mem.base;
    const bool is_relative = base == ZYDIS_REGISTER_RIP || base == ZYDIS_REGISTER_EIP;
    const bool is_absolute = base == ZYDIS_REGISTER_NONE || is_relative;
    // What cannot be aimed at the window could land in this thread's own variables.
    if (operand.mem.segment == ZYDIS_REGISTER_FS &&
        (is_absolute || base == operand.mem.index || info.address_width == 32 ||
         info.operand_count_visible == 0 || number_of(base) == kRsp)) {
      return false;
    }
    if (is_absolute && info.raw.disp.size >= 32) {
      const std::uint64_t target =
          draw_address() - (is_relative ? memory_.address() + info.length : 0);
      std::memcpy(&bytes_[info.raw.disp.offset], &target, info.raw.disp.size / 8);
    }
  }
  return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder_, bytes_.data(), bytes_.size(), &info,
                                             instruction_.operands));
}

std::uint64_t RandomCases::draw_address() {
  const std::uint64_t offset = kWindowBytes / 2 - 128 + below(192);
  return memory_.address() + kWindowOffset + (below(2) == 0 ? offset : offset & ~std::uint64_t{63});
}

void RandomCases::aim(const ZydisDecodedOperandMem& operand, ucontext_t& context) {
  std::uint64_t offset = static_cast<std::uint64_t>(operand.disp.value) +
                         (operand.segment == ZYDIS_REGISTER_FS ? thread_pointer() : 0);
  if (operand.index != ZYDIS_REGISTER_NONE && operand.type != ZYDIS_MEMOP_TYPE_VSIB) {
    const std::uint64_t index = 8 * below(3) - 8;
    register_in(context, number_of(operand.index)) = static_cast<greg_t>(index);
    offset += index * operand.scale;
  }
  const ZydisRegisterClass kind = ZydisRegisterGetClass(operand.base);
  if (kind == ZYDIS_REGCLASS_GPR32 || kind == ZYDIS_REGCLASS_GPR64) {
    register_in(context, number_of(operand.base)) = static_cast<greg_t>(draw_address() - offset);
  }
}

void RandomCases::fill_x87_state(_libc_fpstate& state) {
  const auto top = static_cast<unsigned>(below(8));
  state.cwd = static_cast<std::uint16_t>(0x7f | (below(2) == 0 ? 0x300 : 0x200) | below(4) << 10);
  state.swd = static_cast<std::uint16_t>(top << 11);
  state.ftw =
      static_cast<std::uint16_t>(0xff & ~(1U << ((top + 7) % 8)));  // There is room to push.
  for (auto& slot : state._st) {
    double value = 0;
    fill(reinterpret_cast<std::uint8_t*>(&value), sizeof value);
    const long double extended = value;
    std::memcpy(&slot, &extended, 10);
  }
}

void RandomCases::fill_vector_state(ucontext_t& context) {
  _libc_fpstate& state = *context.uc_mcontext.fpregs;
  auto* area = reinterpret_cast<std::uint8_t*>(&state);
  fill_x87_state(state);
  state.mxcsr = static_cast<std::uint32_t>(0x1f80 | (below(4) == 0 ? random_() & 0xe040 : 0));
  std::uint32_t magic = 0;
  std::memcpy(&magic, area + 464, sizeof magic);
  const std::uint8_t enabled = magic == FP_XSTATE_MAGIC1 ? area[472] : 3;
  const bool needs_indices = std::ranges::any_of(
      std::span(instruction_.operands, instruction_.info.operand_count), [](const auto& operand) {
        return operand.type == ZYDIS_OPERAND_TYPE_MEMORY &&
               operand.mem.type == ZYDIS_MEMOP_TYPE_VSIB;
      });
  const bool indices_are_wide = instruction_.info.opcode % 2 == 1;
  const struct {
    unsigned feature, offset, size;
  } parts[] = {{1, 160, 256},
               {2, 576, 256},
               {5, cpu_.opmask_offset, 64},
               {6, cpu_.zmm_upper_offset, 512},
               {7, cpu_.zmm_high_offset, 1024}};
  for (const auto& [feature, offset, size] : parts) {
    if ((enabled >> feature) % 2 == 0) {
      continue;
    }
    for (unsigned done = 0; done < size; done += 64) {
      fill(area + offset + done, 64);
    }
    for (unsigned i = 0; needs_indices && feature != 5 && i < size; i += indices_are_wide ? 8 : 4) {
      const std::uint64_t index = below(16) - 8;
      std::memcpy(area + offset + i, &index, indices_are_wide ? 8 : 4);
    }
  }
  if (magic == FP_XSTATE_MAGIC1) {
    // A part that is marked as unused is zeros, whatever its bytes in the frame.
    area[512] = static_cast<std::uint8_t>(enabled & (below(8) == 0 ? 0x03 : 0xe7));
  }
}

void RandomCases::prepare(ucontext_t& context) {
  while (!draw_instruction()) {
  }
  std::memcpy(memory_.data(), bytes_.data(), bytes_.size());
  for (unsigned done = 0; done < kWindowBytes; done += 64) {
    fill(window() + done, 64);
  }
  for (unsigned number = 0; number < 16; ++number) {
    register_in(context, number) = static_cast<greg_t>(draw_integer());
  }
  if (instruction_.info.meta.category == ZYDIS_CATEGORY_STRINGOP) {
    register_in(context, kRcx) = static_cast<greg_t>(below(20));
  }
  for (const auto& operand : std::span(instruction_.operands, instruction_.info.operand_count)) {
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.type != ZYDIS_MEMOP_TYPE_AGEN) {
      aim(operand.mem, context);
    }
  }
  fill_vector_state(context);
  greg_t* registers = context.uc_mcontext.gregs;
  registers[REG_RIP] = static_cast<greg_t>(memory_.address());
  registers[REG_EFL] = static_cast<greg_t>(random_() & (kStatusFlags | kDirection)) | kTrapFlag;
}

std::string RandomCases::describe() const {
  ZydisDisassembledInstruction described;
  ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, memory_.address(), bytes_.data(), bytes_.size(),
                        &described);
  std::string text = described.text + std::string(" :");
  for (const std::uint8_t byte : std::span(bytes_.data(), instruction_.info.length)) {
    text += {' ', "0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
  }
  return text;
}

}  // namespace memprof::runahead
