#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

// Finds the entries of .eh_frame (Linux Standard Base, chapter 10.6) and .debug_frame (DWARF 5,
// section 6.4). It allocates nothing, takes no lock, and trusts no byte.
namespace memprof::unwind {

// Copies from a table, which may be in a file's bytes or in a live process. False if it cannot.
struct TableReader {
  bool (*copy)(const void* context, std::uint64_t address, void* to, std::size_t bytes) = nullptr;
  const void* context = nullptr;
};

// A section's bytes, and the address that the first has. That of .debug_frame is zero.
struct TableBytes {
  std::span<const std::byte> bytes;
  std::uint64_t address = 0;

  // It refers to this object.
  TableReader reader() const;
};

struct FrameSection {
  TableReader reader;
  bool is_debug_frame = false;
  bool is_64_bit = true;
};

// An FDE: where it is in its section, and the code that it covers.
struct FrameEntry {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t at = 0;

  bool covers(std::uint64_t address) const { return address >= start && address < end; }
};

// Reads what is at `at`, and moves that on. False at the section's end. `entry` covers nothing
// unless it is an FDE of code that the linker kept.
bool read_next_entry(const FrameSection& section, std::uint64_t& at, FrameEntry& entry);

// Whether a .eh_frame_hdr has a whole table, which a linker may leave out.
bool is_searchable(const TableBytes& header);
// By the table in the .eh_frame_hdr at `header`. It covers nothing if no entry has `address`.
FrameEntry search_header(const FrameSection& section, std::uint64_t header, std::uint64_t address);
// The same in entries that are sorted by their starts.
FrameEntry search_entries(std::span<const FrameEntry> entries, std::uint64_t address);

// Where the .eh_frame_hdr at `header` says that .eh_frame starts, or zero.
std::uint64_t section_of_header(const FrameSection& section, std::uint64_t header);

}  // namespace memprof::unwind
