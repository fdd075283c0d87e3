#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "memprof/abi/task_records.h"

namespace memprof::capture {

struct DatedMapping {
  std::uint64_t time = 0;
  abi::MmapRecord mapping;
};

inline constexpr std::uint64_t kSmallestPage = 4096;
// When code was last sampled, by the address of its smallest page.
using CodeTimes = std::unordered_map<std::uint64_t, std::uint64_t>;

// What procfs showed of a process. Times are on the clock of the records.
struct MapsSnapshot {
  std::vector<abi::MmapRecord> mappings;  // in address order
  std::uint64_t taken_after = 0;
  std::uint64_t earliest_date = 0;  // for what it finds
  CodeTimes code_times;
  // The probe's agent reports a mapping when it samples it, so a look must not overrule its record.
  bool only_fills_gaps = false;
};

// One address space, as a reader of the records would take it to be. A copy is cheap.
class RecordedSpace {
 public:
  // In order of time.
  void add(std::uint64_t time, const abi::MmapRecord& mapping);
  // To read more mappings than this from procfs would take longer than a round should.
  bool is_too_large() const { return pieces_->size() > std::size_t{1} << 16; }

  // The private mapping of a file that shows at an address, and when it was made. Null if none
  // does.
  std::shared_ptr<const DatedMapping> file_at(std::uint64_t address) const;
  // The nearest such mappings below and above an address, if they are among its next few.
  std::vector<std::shared_ptr<const DatedMapping>> files_around(std::uint64_t address) const;

  // Adds and gives a mapping for each stretch of data that the records miss or misname. Every
  // record from before the snapshot must have been added. Later ones may be, and are left alone.
  std::vector<DatedMapping> reconcile(const MapsSnapshot& snapshot);

 private:
  // What a mapping shows: a part of a file or, with no inode, anonymous memory.
  struct Contents {
    std::uint64_t inode = 0;
    std::size_t path_hash = 0;
    std::uint64_t file_base = 0;  // the address that offset zero would have

    static Contents of(const abi::MmapRecord& mapping);
    bool same_as(const Contents& other) const;
  };
  // Anonymous memory is named as a library's .bss for the segment that ends where it starts.
  struct Bss {
    std::uint64_t start = 0;
    Contents segment;
  };
  // The part of a mapping that no later one has replaced.
  struct Piece {
    std::uint64_t end = 0;
    std::uint64_t time = 0;
    bool may_precede_bss = false;  // it is data, or the gap before a segment
    Contents contents;
    std::optional<Bss> bss;
    std::shared_ptr<const DatedMapping> file;
  };
  using Pieces = std::map<std::uint64_t, Piece>;  // by start

  static bool shows(const MapsSnapshot& snapshot, std::uint64_t address, const Contents& contents);
  static bool is_stale(const Piece& piece, const Contents& actual, const MapsSnapshot& snapshot);
  std::optional<Bss> bss_at(std::uint64_t start) const;
  std::uint64_t last_run_of_unloaded_code(const MapsSnapshot& snapshot) const;
  void find_unexplained(const abi::MmapRecord& actual, const MapsSnapshot& snapshot,
                        std::uint64_t unloaded_after, std::vector<DatedMapping>& found) const;

  std::shared_ptr<Pieces> pieces_ = std::make_shared<Pieces>();  // shared until one side changes
};

}  // namespace memprof::capture
