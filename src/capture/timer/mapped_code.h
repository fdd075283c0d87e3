#pragma once

#include <cstdint>
#include <optional>

#include "memprof/decode/access_finder.h"
#include "memprof/symbols/elf_file.h"

namespace memprof::capture {

// An open program or library, and all that has been worked out about its code.
class MappedCode {
 public:
  explicit MappedCode(symbols::ElfFile file);

  const symbols::FileStamp& stamp() const { return file_.stamp(); }

  // The thread was interrupted at `ip`, whose byte is at `file_offset`.
  decode::RebuiltAccess rebuild(std::uint64_t file_offset, std::uint64_t ip, Bytes registers);

 private:
  symbols::ElfFile file_;
  std::optional<decode::AccessFinder> finder_;  // absent for an instruction set that has no decoder
};

}  // namespace memprof::capture
