#include "memprof/decode/write_back.h"

#include <algorithm>

#include "memprof/decode/effect.h"

namespace memprof::decode {
namespace {

bool changes_address(const Effect& effect, const RegisterSum& address) {
  const auto changes = [&](std::optional<Register> number) {
    const auto assigns = [&](const Operation& operation) {
      return operation.kind != Operation::Kind::kStore && operation.target == number;
    };
    return number && ((effect.clobbered >> *number & 1) != 0 ||
                      std::ranges::any_of(effect.operations(), assigns));
  };
  return changes(address.base) || changes(address.index);
}

}  // namespace

std::uint16_t bytes_written_back(InstructionSet set, Bytes code, std::uint64_t address) {
  code = code.first(std::min(code.size(), kWriteBackReach));
  std::optional<Effect> effect = decode_effect(set, code, address);
  if (!effect || !effect->address) {
    return 0;
  }
  const RegisterSum accessed = *effect->address;
  while (effect && (effect->control == Control::kNext || effect->control == Control::kPadding)) {
    if (effect->bytes_stored != 0 && effect->address == accessed) {
      return effect->bytes_stored;
    }
    if (changes_address(*effect, accessed)) {
      break;
    }
    code = code.subspan(effect->length);
    address += effect->length;
    effect = decode_effect(set, code, address);
  }
  return 0;
}

}  // namespace memprof::decode
