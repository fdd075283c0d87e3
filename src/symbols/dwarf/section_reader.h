#pragma once

#include <isa-l/igzip_lib.h>

#include <cstdint>
#include <cstdlib>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "memprof/symbols/elf_file.h"

namespace memprof::symbols {

// Reads any part of a debug section, compressed or not, without holding the whole.
//
// A zlib stream can only be inflated from its start. So the first time through, the inflater's
// state is saved at regular checkpoints, and a later read resumes from the last one before it.
class SectionReader {
 public:
  // `name` is as in ".debug_NAME". The section is empty if it is missing. The file outlives this.
  SectionReader(const ElfFile& file, const std::string& name);

  std::uint64_t size() const { return size_; }
  // Of a part of the section. False if it is damaged or the file has changed, and from then on.
  bool read(std::uint64_t offset, std::span<std::byte> into);
  bool failed() const { return failed_; }
  // Reads on to the checksum, which ends the section. Call it before going back to any offset.
  bool is_intact();

 private:
  enum class Compression : std::uint8_t { kNone, kZlib, kZstd };

  struct InflatePosition {
    inflate_state state;
    std::uint64_t offset;         // in the inflated bytes
    std::uint64_t stored_offset;  // of the input that is to be read next
  };

  void read_header(bool is_gnu_style);
  bool read_zstd(std::uint64_t offset, std::span<std::byte> into);
  bool seek(std::uint64_t offset);
  bool inflate(std::span<std::byte> into);

  const ElfFile& file_;
  ElfSection stored_;  // less its compression header
  Compression compression_ = Compression::kNone;
  std::uint64_t size_ = 0;
  bool failed_ = false;
  bool is_at_end_ = false;  // of the zlib stream
  std::deque<InflatePosition> checkpoints_;
  std::unique_ptr<InflatePosition> inflater_;
  std::vector<std::byte> input_;                                            // the inflater's
  std::unique_ptr<void, decltype(&std::free)> whole_{nullptr, &std::free};  // of a zstd section
};

}  // namespace memprof::symbols
