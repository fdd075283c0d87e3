#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/base/bytes.h"
#include "memprof/base/descriptor.h"

// Three kinds of number name a place in a binary. A *runtime address* is what a sample holds. Its
// mapping turns it into a *file offset*, and the segments turn that into an *ELF address*, the one
// that nm and objdump print. In this module "address" alone means ELF address.
namespace memprof::symbols {

// A loaded segment. Its bytes from `file_size` up to `memory_size` are .bss.
struct Segment {
  std::uint64_t address = 0;
  std::uint64_t file_offset = 0;
  std::uint64_t file_size = 0;
  std::uint64_t memory_size = 0;
  bool executable = false;
  bool writable = false;
};

struct ElfSection {
  std::string name;
  std::uint32_t type = 0;  // SHT_*
  std::uint32_t link = 0;
  std::uint64_t flags = 0;  // SHF_*
  std::uint64_t address = 0;
  std::uint64_t file_offset = 0;
  std::uint64_t size = 0;
};

// Tells a file from one that replaced it, and from itself after a write.
struct FileStamp {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  std::int64_t modified_s = 0;
  std::int64_t modified_ns = 0;

  bool operator==(const FileStamp&) const = default;
};

// A little-endian ELF file of either class. Opening reads only its headers and notes. The file is
// untrusted and is read, never mapped, so damage gives short or empty results: nothing throws.
// The const members may be called from any thread.
class ElfFile {
 public:
  // Gives nothing unless `path` is a regular file in that format. Never opens a FIFO or a device.
  static std::optional<ElfFile> open(const std::string& path);
  static std::optional<ElfFile> from_bytes(Bytes image);

  const std::string& path() const { return path_; }  // empty after from_bytes
  const FileStamp& stamp() const { return stamp_; }
  const std::string& build_id() const { return build_id_; }  // lower-case hexadecimal, or empty
  std::uint16_t machine() const { return machine_; }         // EM_*
  bool is_64_bit() const { return is_64_bit_; }
  const std::vector<Segment>& segments() const { return segments_; }
  const std::vector<ElfSection>& sections() const { return sections_; }  // by section number
  // The first section of that name whose bytes are in this file, or null.
  const ElfSection* section(std::string_view name) const;
  // Where the program headers put .eh_frame_hdr.
  std::optional<std::uint64_t> frame_header_address() const { return frame_header_address_; }

  // Offsets run on from a segment's last byte in the file through its .bss. So to name data in the
  // anonymous mapping that follows a file's, count offsets as if the file's mapping went on.
  std::optional<std::uint64_t> address_at_offset(std::uint64_t file_offset) const;

  // Up to `size` bytes: fewer where the segment or the file ends. Each call is one system call.
  std::vector<std::byte> read(std::uint64_t address, std::uint64_t size) const;
  std::vector<std::byte> read_at_offset(std::uint64_t file_offset, std::uint64_t size) const;
  // The whole section as stored, or nothing.
  std::vector<std::byte> read(const ElfSection& section) const;

  // Gives up the descriptor, for those who keep more files than a process may have open. Each later
  // read opens the path again, and gives nothing if the file has changed.
  void release_descriptor();
  // Null if it was released and the file has changed.
  std::shared_ptr<const Descriptor> descriptor() const;

 private:
  ElfFile() = default;
  static std::optional<ElfFile> from_descriptor(Descriptor descriptor, std::string path);
  bool read_headers();

  std::shared_ptr<const Descriptor> descriptor_;
  std::string path_;
  FileStamp stamp_;
  std::string build_id_;
  std::uint16_t machine_ = 0;
  bool is_64_bit_ = false;
  std::vector<Segment> segments_;
  std::vector<ElfSection> sections_;
  std::optional<std::uint64_t> frame_header_address_;
};

// The vdso that the running kernel gives to 64-bit processes, copied from this one.
std::optional<ElfFile> own_vdso();

}  // namespace memprof::symbols
