#include "capstone_text.h"

#include <capstone.h>

#include <mutex>

#include <fmt/format.h>

#include "memprof/base/text.h"

namespace memprof::decode::arm64 {

std::optional<std::string> capstone_text(Bytes word, std::uint64_t address) {
  // Capstone builds its global tables on first use, with no lock of its own.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  static const csh handle = [] {
    csh opened = 0;
    cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &opened);
    return opened;
  }();
  cs_insn* instruction = nullptr;
  if (cs_disasm(handle, reinterpret_cast<const std::uint8_t*>(word.data()), word.size(), address, 1,
                &instruction) == 0) {
    return std::nullopt;
  }
  const std::string text = fmt::format("{} {}", instruction->mnemonic, instruction->op_str);
  cs_free(instruction, 1);
  return std::string(trim(text));
}

}  // namespace memprof::decode::arm64
