#pragma once

#include <isa-l/igzip_lib.h>

#include <cstdint>
#include <cstdlib>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "memprof/symbols/binary.h"

namespace memprof::symbols {

// The most that all of a file's compressed sections are believed to hold. Real debug info shrinks
// less than twentyfold, though one section may shrink to almost nothing.
std::uint64_t most_expanded_size(const ElfFile& file);

// ".debug_NAME", or the ".zdebug_NAME" of old tools. Null if there is neither.
const ElfSection* find_debug_section(const ElfFile& file, const std::string& name);

// The whole of that section, decompressed. Empty if it is missing or cannot be read.
std::vector<std::byte> read_debug_section(const ElfFile& file, const std::string& name);

// Reads any part of a debug section, compressed or not, without holding the whole.
//
// A zlib stream can only be inflated from its start. So the first time through, the inflater's
// state is saved at regular checkpoints, and a later read resumes from the last one before it.
class SectionReader {
 public:
  // A null section is empty, as is one whose header is refused. The file outlives this.
  SectionReader(const ElfFile& file, const ElfSection* section);

  std::uint64_t size() const { return size_; }
  // Of a part of the section. False if it is damaged or the file has changed, and from then on.
  bool read(std::uint64_t offset, std::span<std::byte> into);
  bool is_compressed() const { return compression_ != Compression::kNone; }
  const std::optional<DebugFault>& fault() const { return fault_; }
  // Reads on to the checksum, which ends the section. Call it before going back to any offset.
  bool is_intact();
  // Adds the whole section to `bytes`, and checks it.
  bool append_to(std::vector<std::byte>& bytes);

 private:
  enum class Compression : std::uint8_t { kNone, kZlib, kZstd };

  struct InflatePosition {
    inflate_state state;
    std::uint64_t offset;         // in the inflated bytes
    std::uint64_t stored_offset;  // of the input that is to be read next
  };

  void read_header(bool is_gnu_style);
  bool check(bool is_sound);
  bool decompress_zstd(void* into) const;
  bool read_zstd(std::uint64_t offset, std::span<std::byte> into);
  bool seek(std::uint64_t offset);
  bool inflate(std::span<std::byte> into);

  const ElfFile& file_;
  ElfSection stored_;  // less its compression header
  Compression compression_ = Compression::kNone;
  std::uint64_t size_ = 0;
  std::optional<DebugFault> fault_;
  bool is_at_end_ = false;  // of the zlib stream
  std::deque<InflatePosition> checkpoints_;
  std::unique_ptr<InflatePosition> inflater_;
  std::vector<std::byte> input_;                                            // the inflater's
  std::unique_ptr<void, decltype(&std::free)> whole_{nullptr, &std::free};  // of a zstd section
};

}  // namespace memprof::symbols
