#include "section_reader.h"

#include <elf.h>

#include <algorithm>
#include <utility>

#include <fmt/format.h>
#include <zstd.h>

#include "debug_faults.h"
#include "memprof/base/invariant.h"
#include "regular_file.h"

namespace memprof::symbols {
namespace {

// A checkpoint takes 85 KiB, and getting from one to the next about 2 ms.
constexpr std::uint64_t kCheckpointSpacing = 1 << 20;
constexpr std::uint64_t kInputBlock = 128 << 10;
constexpr std::uint32_t kElfCompressZstd = 2;  // which older headers lack

}  // namespace

std::uint64_t most_expanded_size(const ElfFile& file) {
  constexpr std::uint64_t kAtAnyRatio = 8 << 20;
  constexpr std::uint64_t kHighestRatio = 100;
  return kAtAnyRatio + kHighestRatio * file.stamp().size;
}

const ElfSection* find_debug_section(const ElfFile& file, const std::string& name) {
  const ElfSection* const plain = file.section(".debug_" + name);
  return plain != nullptr ? plain : file.section(".zdebug_" + name);
}

std::vector<std::byte> read_debug_section(const ElfFile& file, const std::string& name) {
  std::vector<std::byte> bytes;
  if (!SectionReader(file, find_debug_section(file, name)).append_to(bytes)) {
    return {};
  }
  return bytes;
}

SectionReader::SectionReader(const ElfFile& file, const ElfSection* section) : file_(file) {
  if (section == nullptr) {
    return;
  }
  stored_ = *section;
  const std::uint64_t file_size = file.stamp().size;
  if (!check(stored_.size <= file_size && stored_.file_offset <= file_size - stored_.size)) {
    return;
  }
  const bool is_gnu_style = stored_.name.starts_with(".zdebug");
  if (is_gnu_style || (stored_.flags & SHF_COMPRESSED) != 0) {
    read_header(is_gnu_style);
  } else {
    size_ = stored_.size;
  }
}

bool SectionReader::check(bool is_sound) {
  if (!is_sound && !fault_) {
    fault_ = damaged_section(file_, stored_.name);
  }
  return !fault_;
}

void SectionReader::read_header(bool is_gnu_style) {
  const std::vector<std::byte> bytes =
      file_.read_at_offset(stored_.file_offset, std::min(stored_.size, sizeof(Elf64_Chdr)));
  ByteCursor cursor(bytes);
  Elf64_Chdr header{ELFCOMPRESS_ZLIB};
  if (is_gnu_style) {
    cursor.take(4);  // "ZLIB"
    header.ch_size = __builtin_bswap64(cursor.read<std::uint64_t>());
  } else if (file_.is_64_bit()) {
    header = cursor.read<Elf64_Chdr>();
  } else {
    const auto narrow = cursor.read<Elf32_Chdr>();
    header = {.ch_type = narrow.ch_type, .ch_size = narrow.ch_size};
  }
  stored_.file_offset += bytes.size() - cursor.rest().size();
  stored_.size -= bytes.size() - cursor.rest().size();
  compression_ = header.ch_type == kElfCompressZstd ? Compression::kZstd : Compression::kZlib;
  if (!check(cursor.ok())) {
    return;
  }
  if (header.ch_type != ELFCOMPRESS_ZLIB && header.ch_type != kElfCompressZstd) {
    fault_ = {file_.path(),
              fmt::format("it is compressed in an unknown way (type {})", header.ch_type),
              "run 'objcopy --decompress-debug-sections' on it, with the tools that made it"};
  } else if (header.ch_size > most_expanded_size(file_)) {
    fault_ = too_large(file_);
  } else {
    size_ = header.ch_size;
  }
}

bool SectionReader::read(std::uint64_t offset, std::span<std::byte> into) {
  invariant(offset <= size_ && into.size() <= size_ - offset);
  if (fault_ || into.empty()) {
    return !fault_;
  }
  if (compression_ == Compression::kZlib) {
    return check(seek(offset) && inflate(into));
  }
  if (compression_ == Compression::kZstd) {
    return check(read_zstd(offset, into));
  }
  const auto bytes = file_.read_at_offset(stored_.file_offset + offset, into.size());
  return check(std::ranges::copy(bytes, into.begin()).out == into.end());
}

bool SectionReader::is_intact() {
  std::byte beyond{};
  return !fault_ && (compression_ != Compression::kZlib || size_ == 0 ||
                     check(seek(size_) && !inflate({&beyond, 1}) && is_at_end_));
}

bool SectionReader::append_to(std::vector<std::byte>& bytes) {
  if (bytes.size() + size_ > std::min(kMaxTableSize, most_expanded_size(file_))) {
    fault_ = too_large(file_);
    return false;
  }
  bytes.resize(bytes.size() + size_);
  return read(0, std::span(bytes).last(size_)) && is_intact();
}

bool SectionReader::decompress_zstd(void* into) const {
  const std::vector<std::byte> input = file_.read(stored_);
  return into != nullptr && ZSTD_decompress(into, size_, input.data(), input.size()) == size_;
}

// libzstd cannot save its state, so a section that is read in parts is held whole.
bool SectionReader::read_zstd(std::uint64_t offset, std::span<std::byte> into) {
  if (!whole_ && into.size() == size_) {
    return decompress_zstd(into.data());
  }
  if (!whole_) {
    // Not cleared, so that a size that is false takes no memory.
    whole_.reset(std::malloc(size_));
    if (!decompress_zstd(whole_.get())) {
      return false;
    }
  }
  std::copy_n(static_cast<const std::byte*>(whole_.get()) + offset, into.size(), into.begin());
  return true;
}

bool SectionReader::seek(std::uint64_t offset) {
  if (checkpoints_.empty()) {
    inflate_state& first = checkpoints_.emplace_back().state;
    isal_inflate_init(&first);
    first.crc_flag = ISAL_ZLIB;
  }
  const InflatePosition& nearest =
      checkpoints_[std::min(offset / kCheckpointSpacing, checkpoints_.size() - 1)];
  if (!inflater_ || inflater_->offset > offset || inflater_->offset < nearest.offset) {
    inflater_ = std::make_unique<InflatePosition>(nearest);
  }
  std::vector<std::byte> unwanted(std::min(offset - inflater_->offset, 2 * kInputBlock));
  while (inflater_->offset < offset) {
    if (!inflate(
            std::span(unwanted).first(std::min(offset - inflater_->offset, unwanted.size())))) {
      return false;
    }
  }
  return true;
}

bool SectionReader::inflate(std::span<std::byte> into) {
  auto& [state, offset, stored_offset] = *inflater_;
  while (!into.empty()) {
    if (state.avail_in == 0) {
      input_ = file_.read_at_offset(stored_.file_offset + stored_offset,
                                    std::min(kInputBlock, stored_.size - stored_offset));
      stored_offset += input_.size();
      state.next_in = reinterpret_cast<std::uint8_t*>(input_.data());
      state.avail_in = static_cast<std::uint32_t>(input_.size());
    }
    const std::uint64_t room =
        std::min(into.size(), kCheckpointSpacing - offset % kCheckpointSpacing);
    const std::uint32_t input = state.avail_in;
    state.next_out = reinterpret_cast<std::uint8_t*>(into.data());
    state.avail_out = static_cast<std::uint32_t>(room);
    const bool is_sound = isal_inflate(&state) == ISAL_DECOMP_OK;
    is_at_end_ = is_sound && state.block_state == ISAL_BLOCK_FINISH;
    if (!is_sound || (state.avail_out == room && state.avail_in == input)) {
      return false;
    }
    offset += room - state.avail_out;
    into = into.subspan(room - state.avail_out);
    if (offset == checkpoints_.size() * kCheckpointSpacing) {
      InflatePosition& saved = checkpoints_.emplace_back(*inflater_);
      saved.stored_offset -= std::exchange(saved.state.avail_in, 0);
      saved.state.crc_flag = ISAL_DEFLATE;  // the checksum is for the first time through
    }
  }
  return true;
}

}  // namespace memprof::symbols
