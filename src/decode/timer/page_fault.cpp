#include "memprof/decode/page_fault.h"

#include <bit>

#include "memprof/abi/user_registers.h"

namespace memprof::decode {
namespace {

constexpr RegisterSlot kIpSlot = 8;
constexpr RegisterSlot kFlagsSlot = 9;
constexpr std::uint64_t kDirectionFlag = 1U << 10;
constexpr std::uint64_t kResumeFlag = 1U << 16;
constexpr std::uint64_t kSmallPageBytes = 4096;

// Whether a string instruction's next element is the first that it touches in some page.
bool enters_page(const DataAccess& access, std::uint64_t width, Bytes registers) {
  const auto address = access.operand.address(registers, 0);
  if (access.gap || !address) {
    return false;
  }
  const bool descends = (register_value(registers, kFlagsSlot).value_or(0) & kDirectionFlag) != 0;
  const std::uint64_t reached = descends ? *address : *address + width - 1;
  const std::uint64_t left_behind = descends ? *address + width : *address - 1;
  return reached / kSmallPageBytes != left_behind / kSmallPageBytes;
}

}  // namespace

std::optional<std::uint64_t> resumed_instruction(Bytes registers) {
  const bool is_x86 =
      registers.size() == std::popcount(abi::kUserRegistersX86) * sizeof(std::uint64_t);
  if (!is_x86 || (*register_value(registers, kFlagsSlot) & kResumeFlag) == 0) {
    return std::nullopt;
  }
  return register_value(registers, kIpSlot);
}

std::optional<DataAccess> faulting_access(const Instruction& resumed, Bytes registers) {
  if (enters_page(resumed.coming_access, resumed.access_width, registers)) {
    return resumed.coming_access;
  }
  if (resumed.string_source &&
      enters_page(*resumed.string_source, resumed.access_width, registers)) {
    return resumed.string_source;
  }
  // An interrupt between two repetitions may set the flag too.
  return resumed.repeat_counter ? std::nullopt : std::optional(resumed.coming_access);
}

}  // namespace memprof::decode
