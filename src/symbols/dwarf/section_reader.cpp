#include "section_reader.h"

#include <elf.h>

#include <algorithm>
#include <utility>

#include <zstd.h>

#include "memprof/base/invariant.h"

namespace memprof::symbols {
namespace {

// A checkpoint takes 85 KiB, and getting from one to the next about 2 ms.
constexpr std::uint64_t kCheckpointSpacing = 1 << 20;
constexpr std::uint64_t kInputBlock = 128 << 10;
constexpr std::uint64_t kHighestRatio = 1032;  // that deflate can reach
// zstd has no such bound: the abbreviations of many similar units shrink to almost nothing.
constexpr std::uint64_t kLargestAtAnyRatio = 64 << 20;
constexpr std::uint32_t kElfCompressZstd = 2;  // which older headers lack

}  // namespace

SectionReader::SectionReader(const ElfFile& file, const std::string& name) : file_(file) {
  const ElfSection* const plain = file.section(".debug_" + name);
  const ElfSection* const section = plain != nullptr ? plain : file.section(".zdebug_" + name);
  if (section == nullptr || section->size > file.stamp().size) {
    return;
  }
  stored_ = *section;
  size_ = section->size;
  if (plain == nullptr || (section->flags & SHF_COMPRESSED) != 0) {
    read_header(plain == nullptr);
  }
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
  const bool is_plausible =
      header.ch_size / kHighestRatio <= stored_.size ||
      (compression_ == Compression::kZstd && header.ch_size <= kLargestAtAnyRatio);
  size_ = is_plausible ? header.ch_size : 0;
}

bool SectionReader::read(std::uint64_t offset, std::span<std::byte> into) {
  invariant(offset <= size_ && into.size() <= size_ - offset);
  if (failed_) {
    return false;
  }
  if (compression_ == Compression::kZlib) {
    failed_ = !seek(offset) || !inflate(into);
  } else if (compression_ == Compression::kZstd) {
    failed_ = !read_zstd(offset, into);
  } else {
    const auto bytes = file_.read_at_offset(stored_.file_offset + offset, into.size());
    failed_ = std::ranges::copy(bytes, into.begin()).out != into.end();
  }
  return !failed_;
}

bool SectionReader::is_intact() {
  if (!failed_ && compression_ == Compression::kZlib && size_ != 0) {
    std::byte beyond{};
    failed_ = !seek(size_) || inflate({&beyond, 1}) || !is_at_end_;
  }
  return !failed_;
}

// libzstd cannot save its state, so such a section is held whole.
bool SectionReader::read_zstd(std::uint64_t offset, std::span<std::byte> into) {
  if (!whole_) {
    const std::vector<std::byte> input = file_.read(stored_);
    // Not cleared, so that a size that is false takes no memory.
    whole_.reset(std::malloc(size_));
    if (!whole_ || ZSTD_decompress(whole_.get(), size_, input.data(), input.size()) != size_) {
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
