#include "probing/address_map.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <span>
#include <string_view>

#include "lifecycle.h"
#include "probing/kernel_signals.h"
#include "probing/maps_file.h"
#include "probing/probing.h"
#include "probing/range_log.h"
#include "probing/tick_gate.h"
#include "session.h"

extern "C" [[gnu::visibility("default")]] void* __curbrk;  // NOLINT: libc's end of the brk heap

namespace memprof::agent::probing {
namespace {

struct Region {
  std::uintptr_t start;
  std::uintptr_t end;
  std::uint32_t identity;  // a hash of what is mapped there, and how
  bool is_ordinary;
  bool is_code : 1;
  bool is_initial_code : 1;  // of the program and its libraries, which are never unloaded
  bool is_anonymous;
  bool is_reported;
};

struct Table {
  std::size_t count;
  std::uint64_t changes_seen;
  std::array<Region, 32 * 1024> regions;

  std::span<const Region> all() const { return {regions.data(), count}; }
  // The first that ends after the address.
  const Region* from(std::uintptr_t address) const {
    return std::to_address(std::ranges::upper_bound(all(), address, {}, &Region::end));
  }
  const Region* end() const { return regions.data() + count; }
};

constexpr std::int64_t kMostCreditNs = 8'000'000;
constexpr std::int64_t kMostDebtNs = 32'000'000;
constexpr std::uint64_t kCpuTimePerCredit = 64;
constexpr std::uint64_t kRoutineAgeNs = 100'000'000;
constexpr std::uintptr_t kPageBytes = 4096;

// One is current, and the other is written. A reader that sees the version change tries again.
constinit std::array<Table, 2>* tables = nullptr;
constinit std::atomic<std::uint64_t> version = 0;
constinit std::atomic<bool> is_refreshing = false;
constinit std::atomic<bool> must_report_all = false;
constinit std::atomic<std::int64_t> credit_ns = kMostCreditNs;
constinit std::atomic<std::uint64_t> age_ns = 0;  // in CPU time

constinit RangeLog changes;
constinit RangeSet faults_served_by_program;

constinit std::uintptr_t heap_start = 0;
constinit std::atomic<std::uintptr_t> reported_heap_end = 0;

template <typename Question>
auto ask_table(Question question) {
  for (;;) {
    const std::uint64_t seen = version.load(std::memory_order_acquire);
    const auto answer = question((*tables)[seen % 2]);
    std::atomic_thread_fence(std::memory_order_acquire);
    if (version.load(std::memory_order_relaxed) == seen) {
      return answer;
    }
  }
}

std::uintptr_t heap_end() { return (address_of(__curbrk) + kPageBytes - 1) & ~(kPageBytes - 1); }

std::uint32_t identity_of(const channel::Mapping& mapping) {
  std::uint64_t hash = 0;
  for (const std::uint64_t word : std::initializer_list<std::uint64_t>{
           mapping.file_offset, mapping.inode, mapping.major, mapping.minor, mapping.prot,
           mapping.flags, std::uint64_t{mapping.path.size()}}) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 32;
  }
  for (const char letter : mapping.path) {
    hash = hash * 31 + static_cast<unsigned char>(letter);
  }
  return static_cast<std::uint32_t>(hash ^ hash >> 32);
}

struct Refresh {
  const Table& old;
  Table& table;
  channel::Stamp stamp;
  bool reports_all;
};

void add_region(const channel::Mapping& mapping, void* context) {
  auto& [old, table, stamp, reports_all] = *static_cast<Refresh*>(context);
  // The file is read in pieces, between which the mappings may change and a line be repeated.
  if (table.count == table.regions.size() ||
      (table.count > 0 && mapping.start < table.regions[table.count - 1].end)) {
    return;
  }
  const std::string_view path(mapping.path.data(), mapping.path.size());
  Region region{.start = mapping.start,
                .end = mapping.start + mapping.length,
                .identity = identity_of(mapping),
                .is_code = (mapping.prot & PROT_EXEC) != 0,
                .is_anonymous = path == "//anon"};
  const Region* const before = old.from(region.start);
  const bool is_same = before != old.end() && before->start == region.start &&
                       before->end == region.end && before->identity == region.identity;
  region.is_initial_code =
      region.is_code && (old.count == 0 || (is_same && before->is_initial_code));
  region.is_ordinary = is_same ? before->is_ordinary : is_ordinary_memory(mapping);
  region.is_reported = (is_same && before->is_reported && !reports_all) ||
                       channel::send_mapping(session().channel, stamp, mapping);
  table.regions[table.count++] = region;
  if (old.count == 0 && path == "[heap]") {
    heap_start = std::min(heap_start, region.start);
  }
}

bool is_due(Need need) {
  const std::int64_t credit = credit_ns;
  if (need == Need::kCode || must_report_all) {
    return credit > -kMostDebtNs;
  }
  if (need == Need::kRoutine) {
    return credit > kMostCreditNs / 2 && age_ns > kRoutineAgeNs;
  }
  const auto is_behind = [](const Table& table) { return table.changes_seen != changes.count(); };
  return credit > 0 && (need == Need::kData || ask_table(is_behind));
}

// Whether any mapping there has a name that anonymous memory must not inherit.
bool overlaps_named_region(std::uintptr_t address, std::size_t bytes) {
  return ask_table([&](const Table& table) {
    for (const Region* region = table.from(address);
         region < table.end() && region->start < address + bytes; ++region) {
      if (!region->is_anonymous) {
        return true;
      }
    }
    // A refresh under way may be about to list one.
    return is_refreshing.load();
  });
}

}  // namespace

Place look_up(std::uintptr_t address) {
  const bool is_served = faults_served_by_program.contains(address);
  return ask_table([&](const Table& table) -> Place {
    const Region* const region = table.from(address);
    const bool is_listed = region != table.end() && region->start <= address;
    if (!(is_listed && region->is_initial_code) &&
        changes.touched_since(table.changes_seen, address)) {
      return {.is_in_doubt = true};
    }
    if (is_listed) {
      return {.is_known = true,
              .is_in_doubt = must_report_all,
              .is_code = region->is_code,
              .may_be_read = region->is_ordinary && !is_served};
    }
    const bool is_heap = address >= heap_start && address < reported_heap_end;
    return {.is_known = is_heap, .may_be_read = is_heap && !is_served};
  });
}

bool start_address_map() {
  tables = static_cast<std::array<Table, 2>*>(map_memory(sizeof *tables));
  SignalSet mask = 0;
  if (tables == nullptr || failed(change_mask(SIG_BLOCK, kAllSignals, &mask))) {
    return false;
  }
  heap_start = static_cast<std::uintptr_t>(system_call(SYS_brk, 0));
  refresh_address_map(Need::kCode);
  change_mask(SIG_SETMASK, mask);
  return version != 0;
}

void inherit_address_map(std::uint64_t version_at_fork) {
  changes.settle();
  // The child's timeline starts as its parent's was before the fork, and lacks anything since.
  if (is_refreshing.exchange(false) || version != version_at_fork) {
    must_report_all = true;
  }
  reported_heap_end = 0;
  credit_ns = kMostCreditNs;
}

std::uint64_t map_version() { return version; }

bool refresh_address_map(Need need) {
  if (!is_due(need) || is_refreshing.exchange(true)) {
    return false;
  }
  constexpr std::uint64_t kFailureCostNs = 1'000'000;
  const std::uint64_t current = version;
  Refresh refresh{(*tables)[current % 2], (*tables)[(current + 1) % 2], stamp(), must_report_all};
  refresh.table.count = 0;
  refresh.table.changes_seen = changes.count();
  const std::optional<std::uint64_t> cost_ns = visit_mappings(add_region, &refresh);
  if (cost_ns) {
    version = current + 1;
  }
  must_report_all = false;
  credit_ns -= static_cast<std::int64_t>(cost_ns.value_or(kFailureCostNs));
  age_ns = 0;
  is_refreshing = false;
  return true;
}

void keep_up_address_map(std::uint64_t cpu_time_ns) {
  age_ns += cpu_time_ns;
  if (credit_ns < kMostCreditNs) {
    credit_ns += static_cast<std::int64_t>(cpu_time_ns / kCpuTimePerCredit);
  }
  const std::uintptr_t end = heap_end();
  if (end > heap_start && end > reported_heap_end.exchange(end)) {
    channel::send_mapping(session().channel, stamp(),
                          {.start = heap_start,
                           .length = end - heap_start,
                           .prot = PROT_READ | PROT_WRITE,
                           .flags = MAP_PRIVATE,
                           .path = std::string_view("[heap]")});
  }
}

void announce_code(std::uintptr_t address) {
  const Place place = look_up(address);
  SignalSet mask = 0;
  if ((!place.is_code || place.is_in_doubt) && is_due(Need::kCode) &&
      !failed(change_mask(SIG_BLOCK, kAllSignals, &mask))) {
    if (!is_borrowing_memory()) {
      refresh_address_map(Need::kCode);
    }
    change_mask(SIG_SETMASK, mask);
  }
}

// A device may be given addresses that a burst has just found to be ordinary memory.
bool before_mapping(int fd) {
  struct stat status{};
  const bool is_plain_file = !failed(system_call(SYS_fstat, fd, &status)) &&
                             S_ISREG(status.st_mode) && status.st_blocks > 0;
  if (!is_plain_file) {
    hold_bursts();
  }
  return !is_plain_file;
}

void after_mapping(std::uintptr_t address, std::size_t bytes, int flags, bool held_bursts) {
  if ((flags & MAP_ANONYMOUS) != 0 && (flags & MAP_TYPE) == MAP_PRIVATE) {
    after_unmapping(address, bytes);
  } else if (bytes != 0) {
    changes.add(address, bytes);
  }
  if (held_bursts) {
    release_bursts();
  }
}

void after_unmapping(std::uintptr_t address, std::size_t bytes) {
  if (bytes != 0 && overlaps_named_region(address, bytes)) {
    changes.add(address, bytes);
  }
}

void after_remapping(std::uintptr_t old_address, std::uintptr_t address, std::size_t bytes) {
  if (faults_served_by_program.contains(old_address)) {
    keep_out_of(address, bytes);
  }
  if (overlaps_named_region(old_address, 1) || look_up(old_address).is_in_doubt) {
    note_changed_mappings();
  } else {
    after_unmapping(address, bytes);
  }
}

void note_changed_mappings() { changes.add(0, ~std::size_t{0}); }

void keep_out_of(std::uintptr_t address, std::size_t bytes) {
  faults_served_by_program.add(address, bytes);
  wait_for_ticks_under_way();
}

}  // namespace memprof::agent::probing
