#include <fmt/format.h>

#include "architecture.h"
#include "capstone_text.h"
#include "load_store.h"

namespace memprof::decode::arm64 {
namespace {

// The top byte of a user address is a tag, which translation ignores.
constexpr std::uint64_t kUntagged = UINT64_MAX >> 8;

// dc zva, with which memset clears whole cache lines.
bool zeroes_block(CodeWord word) { return word.matches(0xffffffe0, 0xd50b7420); }

Flow flow_of(CodeWord word) {
  if (word.is_b_or_bl()) {
    return word.bit(31) ? Flow::kCall : Flow::kJump;
  }
  if (word.matches(0xfe000000, 0xd6000000)) {  // br, blr, ret and their authenticated forms
    return word.bits(23, 21) == 1 ? Flow::kCall : Flow::kJump;
  }
  return word.branch_distance() ? Flow::kBranch : Flow::kNext;
}

IndexWidth width_of(Extend extend) {
  return extend == Extend::kUxtw   ? IndexWidth::kUnsigned32
         : extend == Extend::kSxtw ? IndexWidth::kSigned32
                                   : IndexWidth::kFull;
}

// A register's number is also its slot.
DataAccess access_before(const LoadStore& parsed) {
  if (parsed.op == abi::kOpNone) {
    return {};
  }
  MemoryOperand operand{.base = parsed.base, .address_mask = kUntagged};
  if (parsed.addressing == Addressing::kOffset || parsed.addressing == Addressing::kPreIndex) {
    operand.displacement = parsed.offset;
  } else if (parsed.addressing == Addressing::kIndexed && parsed.index != kRegister31) {
    operand.index = parsed.index;
    operand.index_width = width_of(parsed.extend);
    operand.scale = static_cast<std::int8_t>(1 << parsed.shift.value_or(0));
  } else if (parsed.addressing == Addressing::kLiteral) {
    operand = {.pc_relative = true, .displacement = parsed.offset};
  }
  return DataAccess::at(operand, parsed.op);
}

// Writeback is undone, since the amount is known.
DataAccess access_after(const LoadStore& parsed) {
  DataAccess access = access_before(parsed);
  MemoryOperand& operand = access.operand;
  std::uint32_t lost = parsed.written;
  if (parsed.addressing == Addressing::kPreIndex || parsed.addressing == Addressing::kPostIndex) {
    operand.displacement -= parsed.offset;
  } else if (parsed.addressing == Addressing::kPostRegister) {
    operand.index = parsed.index;
    operand.scale = -1;
    lost |= parsed.index == parsed.base ? 1U << parsed.base : 0;
  }
  const auto is_lost = [&](std::optional<RegisterSlot> slot) {
    return slot && ((lost >> *slot) & 1) != 0;
  };
  if (is_lost(operand.base) || is_lost(operand.index)) {
    return DataAccess::without_address(TimerGap::kOverwritten, parsed.op);
  }
  return access;
}

// Of a word that is no LoadStore.
DataAccess access_of(CodeWord word) {
  if (zeroes_block(word) && word.rt() != kRegister31) {
    return DataAccess::at({.base = word.rt(), .address_mask = kUntagged}, abi::kOpStore);
  }
  // SVE and SME: a sample holds neither the predicate nor the vector length.
  if (word.matches(0x9e000000, 0x84000000) || word.matches(0xfe000000, 0xe0000000)) {
    // The other groups mix loads with prefetches or with stores.
    const std::uint8_t op = word.matches(0xfe000000, 0xa4000000)   ? abi::kOpLoad
                            : word.matches(0xfe000000, 0xe4000000) ? abi::kOpStore
                                                                   : 0;
    return DataAccess::without_address(TimerGap::kVector, op);
  }
  if (word.matches(0x0a000000, 0x08000000)) {  // any other in the group of loads and stores
    return DataAccess::without_address(TimerGap::kUnsupported);
  }
  return {};
}

std::string index_text(const LoadStore& parsed) {
  const bool is_32_bit = width_of(parsed.extend) != IndexWidth::kFull;
  std::string text = register_name(is_32_bit ? 'w' : 'x', parsed.index);
  if (parsed.extend != Extend::kLsl) {
    text += parsed.extend == Extend::kUxtw ? ", uxtw" : is_32_bit ? ", sxtw" : ", sxtx";
  } else if (parsed.shift) {
    text += ", lsl";
  }
  return parsed.shift ? fmt::format("{} #{}", text, *parsed.shift) : text;
}

std::string address_text(const LoadStore& parsed, std::uint64_t pc) {
  const std::string base = parsed.base == kRegister31 ? "sp" : register_name('x', parsed.base);
  switch (parsed.addressing) {
    case Addressing::kPreIndex:
      return fmt::format("[{}, #{}]!", base, parsed.offset);
    case Addressing::kPostIndex:
      return fmt::format("[{}], #{}", base, parsed.offset);
    case Addressing::kPostRegister:
      return fmt::format("[{}], x{}", base, parsed.index);
    case Addressing::kIndexed:
      return fmt::format("[{}, {}]", base, index_text(parsed));
    case Addressing::kLiteral:
      return fmt::format("{:#x}", pc + static_cast<std::uint64_t>(parsed.offset));
    case Addressing::kOffset:
      break;
  }
  return parsed.offset == 0 ? fmt::format("[{}]", base)
                            : fmt::format("[{}, #{}]", base, parsed.offset);
}

}  // namespace

std::optional<DecodedInstruction> decode(Bytes code) {
  if (code.size() < kWordBytes) {
    return std::nullopt;
  }
  const auto word = load<CodeWord>(code.data());
  const auto parsed = parse_load_store(word);
  return DecodedInstruction{.length = kWordBytes,
                            .flow = flow_of(word),
                            .access = parsed ? access_after(*parsed) : access_of(word),
                            .coming_access = parsed ? access_before(*parsed) : access_of(word),
                            .access_width = static_cast<std::uint16_t>(parsed ? parsed->bytes : 0)};
}

std::optional<std::string> text(Bytes code, std::uint64_t address) {
  if (code.size() < kWordBytes) {
    return std::nullopt;
  }
  const auto word = load<CodeWord>(code.data());
  if (const auto parsed = parse_load_store(word)) {
    return fmt::format("{} {}, {}", parsed->mnemonic, parsed->data, address_text(*parsed, address));
  }
  return capstone_text(code.first(kWordBytes), address)
      .value_or(fmt::format(".inst {:#010x}", word.value));
}

}  // namespace memprof::decode::arm64
