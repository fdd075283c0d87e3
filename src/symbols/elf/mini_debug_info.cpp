#include "mini_debug_info.h"

#include <lzma.h>

#include <memory>
#include <vector>

#include "dwarf/debug_faults.h"
#include "dwarf/section_reader.h"

namespace memprof::symbols {

std::optional<ElfFile> read_mini_debug_info(const ElfFile& image,
                                            std::optional<DebugFault>& fault) {
  constexpr std::uint64_t kDecoderMemory = 80 << 20;  // `xz -9` needs 65 MiB
  constexpr std::size_t kOutputBlock = 256 << 10;
  const ElfSection* const section = image.section(".gnu_debugdata");
  if (section == nullptr) {
    return std::nullopt;
  }
  const std::vector<std::byte> input = image.read(*section);
  lzma_stream stream{};
  const std::unique_ptr<lzma_stream, decltype(&lzma_end)> owner(&stream, &lzma_end);
  lzma_ret status = lzma_stream_decoder(&stream, kDecoderMemory, 0);
  stream.next_in = reinterpret_cast<const std::uint8_t*>(input.data());
  stream.avail_in = input.size();
  std::vector<std::byte> output;
  const std::uint64_t most = std::min(most_expanded_size(image), kMaxTableSize);
  while (status == LZMA_OK && stream.total_out < most) {
    output.resize(stream.total_out + kOutputBlock);
    stream.next_out = reinterpret_cast<std::uint8_t*>(&output[stream.total_out]);
    stream.avail_out = kOutputBlock;
    status = lzma_code(&stream, LZMA_FINISH);
  }
  if (status == LZMA_OK || status == LZMA_MEMLIMIT_ERROR) {
    fault = too_large(image);
    return std::nullopt;
  }
  auto file = status == LZMA_STREAM_END ? ElfFile::from_bytes(Bytes(output).first(stream.total_out))
                                        : std::nullopt;
  if (!file || file->section(".symtab") == nullptr) {
    fault = damaged_section(image, section->name);
    return std::nullopt;
  }
  if (!file->build_id().empty() && !image.build_id().empty() &&
      file->build_id() != image.build_id()) {
    fault = {image.path(), "its section .gnu_debugdata is from another build", kRestoreRemedy};
    return std::nullopt;
  }
  return file;
}

}  // namespace memprof::symbols
