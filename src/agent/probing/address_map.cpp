#include "probing/address_map.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <string_view>

#include "lifecycle.h"
#include "loader/loaded_objects.h"
#include "probing/probing.h"
#include "probing/range_log.h"
#include "probing/region_table.h"
#include "probing/tick_gate.h"
#include "runtime/own_memory.h"
#include "runtime/own_stack.h"
#include "runtime/proc_files.h"
#include "session.h"

extern "C" [[gnu::visibility("default")]] void* __curbrk;  // NOLINT: libc's end of the brk heap

namespace memprof::agent::probing {
namespace {

constexpr std::int64_t kMostCreditNs = 8'000'000;
constexpr std::int64_t kMostDebtNs = 32'000'000;
constexpr std::uint64_t kCpuTimePerCredit = 64;
constexpr std::uint64_t kCpuTimePerQueryCredit = 32;
constexpr std::uint64_t kRoutineAgeNs = 100'000'000;

// One is current, and the other is written. A reader that sees the version change tries again.
constinit std::array<RegionTable, 2>* tables = nullptr;
constinit std::atomic<std::uint64_t> version = 0;
constinit std::atomic<bool> is_refreshing = false;  // or querying
constinit std::atomic<bool> wants_refresh = false;
constinit std::atomic<bool> must_report_all = false;
constinit std::atomic<std::int64_t> credit_ns = kMostCreditNs;
constinit std::atomic<std::int64_t> query_credit_ns = kMostCreditNs;
constinit std::atomic<std::uint64_t> age_ns = 0;  // in CPU time

constinit RangeLog changes;
constinit std::atomic<bool> serves_own_faults = false;

constinit std::uintptr_t heap_start = 0;
constinit std::atomic<std::uintptr_t> reported_heap_end = 0;

template <typename Question>
auto ask_table(Question question) {
  for (;;) {
    const std::uint64_t seen = version.load(std::memory_order_acquire);
    const RegionTable& table = (*tables)[seen % 2];
    const std::uint64_t queries = table.query_count;
    const auto answer = question(table);
    std::atomic_thread_fence(std::memory_order_acquire);
    if (version.load(kRelaxed) == seen && table.query_count == queries) {
      return answer;
    }
  }
}

std::uintptr_t heap_end() {
  return (address_of(__curbrk) + kSmallestPageBytes - 1) & ~(kSmallestPageBytes - 1);
}

std::uint32_t identity_of(const channel::MappingRecord& mapping) {
  std::uint64_t hash = 0;
  for (const std::uint64_t word : std::initializer_list<std::uint64_t>{
           mapping.file_offset, mapping.inode, mapping.major, mapping.minor, mapping.prot,
           mapping.flags, std::uint64_t{mapping.path.size()}}) {
    hash = mix_hash(hash, word);
  }
  for (const char letter : mapping.path) {
    hash = hash * 31 + static_cast<unsigned char>(letter);
  }
  return static_cast<std::uint32_t>(hash ^ hash >> 32);
}

// With what `table` knows of it, if it is there unchanged.
MappedRegion region_of(const channel::MappingRecord& mapping, const RegionTable& table) {
  const std::string_view path(mapping.path.data(), mapping.path.size());
  MappedRegion region{.start = mapping.start,
                      .end = mapping.start + mapping.length,
                      .identity = identity_of(mapping),
                      .is_code = (mapping.prot & PROT_EXEC) != 0,
                      .is_shared = mapping.flags == MAP_SHARED,
                      .is_heap = path == "[heap]",
                      .is_anonymous = path == "//anon"};
  const MappedRegion* const before = table.listed_at(region.start);
  if (before != nullptr && before->start == region.start && before->end == region.end &&
      before->identity == region.identity) {
    region = *before;
    region.is_reported = region.is_reported && !must_report_all;
  } else {
    region.is_initial_code = region.is_code && !region.is_anonymous && table.count == 0 &&
                             changes.count() == 0 && !has_loaded_more();
    region.is_ordinary = is_ordinary_memory(mapping);
  }
  return region;
}

struct Refresh {
  const RegionTable& old;
  RegionTable& table;
  channel::Stamp stamp;
  std::size_t reported = 0;
};

void add_region(const channel::MappingRecord& mapping, void* context) {
  // More at once could fill the channel. The rest are reported when they are met, or next time.
  constexpr std::size_t kMostAnonymousReported = 8192;
  auto& [old, table, stamp, reported] = *static_cast<Refresh*>(context);
  MappedRegion region = region_of(mapping, old);
  // The file is read in pieces, between which the mappings may change and a line be repeated.
  if (!table.has_room_for(region) ||
      (table.count > 0 && mapping.start < table.regions[table.count - 1].end)) {
    return;
  }
  if (!region.is_reported && (!region.is_plain() || reported++ < kMostAnonymousReported)) {
    region.is_reported = channel::send_mapping(session().channel, stamp, mapping);
  }
  table.regions[table.count++] = region;
  if (old.count == 0 && region.is_heap) {
    heap_start = std::min(heap_start, region.start);
  }
}

struct Query {
  RegionTable& table;
  channel::Stamp stamp;
  std::uint64_t changes_seen;
  bool is_mapped = false;
};

void add_queried_region(const channel::MappingRecord& mapping, void* context) {
  auto& [table, stamp, changes_seen, is_mapped] = *static_cast<Query*>(context);
  is_mapped = true;
  MappedRegion region = region_of(mapping, table);
  if (!region.is_reported) {
    table.mark_unreported(region);
    region.is_reported = channel::send_mapping(session().channel, stamp, mapping);
    // A new library has other segments too.
    if (region.is_code && !region.is_anonymous) {
      wants_refresh = true;
    }
  }
  table.add_queried({region, changes_seen});
}

// Whether anything is mapped there. Empty if it got no answer.
std::optional<bool> query(std::uintptr_t address) {
  constexpr std::uint64_t kFailureCostNs = 500'000;
  if (query_credit_ns <= 0 || is_refreshing.exchange(true)) {
    return std::nullopt;
  }
  Query asked{(*tables)[version % 2], stamp(), changes.count()};
  const std::optional<std::uint64_t> cost_ns =
      visit_mapping_at(address, add_queried_region, &asked);
  query_credit_ns -= static_cast<std::int64_t>(cost_ns.value_or(kFailureCostNs));
  is_refreshing = false;
  return cost_ns ? std::optional(asked.is_mapped) : std::nullopt;
}

bool is_due(RefreshCause need) {
  const std::int64_t credit = credit_ns;
  if (need == RefreshCause::kFirst) {
    return version == 0 && credit > 0;
  }
  if (need == RefreshCause::kCode || must_report_all) {
    return credit > -kMostDebtNs;
  }
  if (need == RefreshCause::kRoutine) {
    return credit > kMostCreditNs / 2 && age_ns > kRoutineAgeNs;
  }
  const auto is_behind = [](const RegionTable& table) {
    return table.changes_seen != changes.count();
  };
  return credit > 0 && (need == RefreshCause::kData || wants_refresh || ask_table(is_behind));
}

// Whether any mapping there has a name that anonymous memory must not inherit.
bool overlaps_named_region(std::uintptr_t address, std::size_t bytes) {
  const auto is_named = [&](const MappedRegion& region) {
    return !region.is_anonymous && region.overlaps(address, bytes);
  };
  return ask_table([&](const RegionTable& table) {
    // A refresh under way may be about to list one.
    return std::ranges::any_of(table.overlapping(address, bytes), is_named) ||
           table.find_queried(is_named) != nullptr || is_refreshing;
  });
}

}  // namespace

AddressInfo look_up(std::uintptr_t address) {
  const bool is_served = serves_own_faults;
  return ask_table([&](const RegionTable& table) -> AddressInfo {
    const QueriedRegion* const queried =
        table.find_queried([&](const MappedRegion& region) { return region.overlaps(address, 1); });
    const MappedRegion* const region =
        queried != nullptr ? &queried->region : table.listed_at(address);
    if ((region == nullptr || !region->is_initial_code) &&
        changes.touched_since(queried != nullptr ? queried->changes_seen : table.changes_seen,
                              address)) {
      return {.is_in_doubt = true};
    }
    if (region != nullptr) {
      return {.is_known = true,
              .is_in_doubt = !region->is_reported || (must_report_all && queried == nullptr),
              .is_code = region->is_code,
              .may_be_read =
                  region->is_ordinary && (!is_served || (region->is_code && !region->is_anonymous)),
              .is_shared = region->is_shared};
    }
    const bool is_heap = address >= heap_start && address < reported_heap_end;
    return {.is_known = is_heap, .may_be_read = is_heap && !is_served};
  });
}

runahead::ReadableMapping readable_mapping_at(std::uint64_t address) {
  if (serves_own_faults) {
    return {};
  }
  return ask_table([&](const RegionTable& table) -> runahead::ReadableMapping {
    const QueriedRegion* const queried =
        table.find_queried([&](const MappedRegion& region) { return region.overlaps(address, 1); });
    const MappedRegion* const region =
        queried != nullptr ? &queried->region : table.listed_at(address);
    if (region == nullptr || !region->is_ordinary ||
        changes.touched_since(queried != nullptr ? queried->changes_seen : table.changes_seen,
                              region->start, region->end - region->start)) {
      return {};
    }
    return {{region->start, region->end},
            (region->is_anonymous || region->is_heap) && !region->is_shared};
  });
}

AddressInfo query_place(std::uintptr_t address) {
  const std::optional<bool> is_mapped = query(address);
  if (!is_mapped) {
    wants_refresh = true;
  } else if (!*is_mapped) {
    return {.is_known = true, .is_in_doubt = true};
  }
  return look_up(address);
}

bool start_address_map() {
  tables = static_cast<std::array<RegionTable, 2>*>(allocate_pages(sizeof *tables));
  heap_start = static_cast<std::uintptr_t>(system_call(SYS_brk, 0));
  return tables != nullptr && system_call(SYS_faccessat, AT_FDCWD, "/proc/self", F_OK) == 0;
}

void inherit_address_map(std::uint64_t version_at_fork) {
  changes.settle();
  // The child's timeline starts as its parent's was before the fork, and lacks anything since.
  if (is_refreshing.exchange(false) || version != version_at_fork) {
    must_report_all = true;
  }
  (*tables)[version % 2].query_count = 0;
  reported_heap_end = 0;
  credit_ns = query_credit_ns = kMostCreditNs;
}

std::uint64_t map_version() { return version; }

bool refresh_address_map(RefreshCause need) {
  if (!is_due(need) || is_refreshing.exchange(true)) {
    return false;
  }
  constexpr std::uint64_t kFailureCostNs = 1'000'000;
  const std::uint64_t current = version;
  Refresh refresh{(*tables)[current % 2], (*tables)[(current + 1) % 2], stamp()};
  wants_refresh = false;
  refresh.table.query_count = 0;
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
  if (query_credit_ns < kMostCreditNs) {
    query_credit_ns += static_cast<std::int64_t>(cpu_time_ns / kCpuTimePerQueryCredit);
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

void announce_code(std::span<const std::uint64_t> addresses) {
  MappedRegion lasting{};
  const auto is_announced = [&](std::uint64_t address) {
    if (lasting.overlaps(address, 1)) {
      return true;
    }
    const AddressInfo place = look_up(address);
    if (!place.is_code || place.is_in_doubt) {
      return false;
    }
    // Most frames of a stack are in one file, and then need no look-up of their own.
    lasting = ask_table([&](const RegionTable& table) {
      const MappedRegion* const region = table.listed_at(address);
      return region != nullptr && region->is_initial_code ? *region : MappedRegion{};
    });
    return true;
  };
  if (!std::ranges::all_of(addresses, is_announced) && is_due(RefreshCause::kCode) &&
      !is_borrowing_memory()) {
    on_own_stack([] { refresh_address_map(RefreshCause::kCode); });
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
  if (overlaps_named_region(old_address, 1) || look_up(old_address).is_in_doubt) {
    note_changed_mappings();
  } else {
    after_unmapping(address, bytes);
  }
}

void note_changed_mappings() { changes.add(0, ~std::size_t{0}); }

void keep_out_of_data() {
  if (!serves_own_faults.exchange(true)) {
    wait_for_ticks_under_way();
  }
}

}  // namespace memprof::agent::probing
