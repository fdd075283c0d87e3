#include "memprof/views/c2c/statistics.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <unordered_set>

#include "collecting/evidence.h"
#include "collecting/line_finder.h"
#include "memprof/caveats/caveats.h"

namespace memprof::c2c {
namespace {

// A sample may count as several of these.
enum Counter : std::uint8_t {
  kRecords,
  kLocked,
  kLoads,
  kLoadsUncached,
  kLoadsIo,
  kLoadsMissed,
  kLoadsNoAddress,
  kFillBufferHits,
  kL1Hits,
  kL2Hits,
  kLlcHits,
  kLocalHitm,
  kRemoteHitm,
  kRemoteHits,
  kLocalDram,
  kRemoteDram,
  kLocalDramShared,
  kRemoteDramShared,
  kBlockedByData,
  kBlockedByAddress,
  kLocalPeer,
  kRemotePeer,
  kStores,
  kStoresUncached,
  kStoresNoAddress,
  kStoreL1Hits,
  kStoreL1Misses,
  kStoresNoLevel,
  kUnmapped,
  kUnparsed,
  kCounterCount,
};

using Counted = std::bitset<kCounterCount>;
using Counts = std::array<std::uint64_t, kCounterCount>;

// perf reads only the older level field, and so counts some loads twice and some not at all.
void classify_load(const abi::DataSource& source, Counted& counted) {
  const auto at = [&](unsigned levels) { return (source.lvl & levels) != 0; };
  const auto hit_at = [&](unsigned levels) { return at(abi::kLvlHit) && at(levels); };
  const bool modified = (source.snoop & abi::kSnoopHitModified) != 0;
  const bool snoop_hit = (source.snoop & abi::kSnoopHit) != 0;
  const bool peer = (source.snoopx & abi::kSnoopxPeer) != 0;
  const bool remote = source.remote && source.hops == 0;
  counted[kLoadsUncached] = hit_at(abi::kLvlUncached);
  counted[kLoadsIo] = hit_at(abi::kLvlIo);
  counted[kFillBufferHits] = hit_at(abi::kLvlFillBuffer);
  counted[kL1Hits] = hit_at(abi::kLvlL1);
  counted[kL2Hits] = hit_at(abi::kLvlL2);
  counted[kLlcHits] = hit_at(abi::kLvlL3);
  counted[kLocalHitm] = hit_at(abi::kLvlL3) && modified;
  counted[kLocalPeer] = hit_at(abi::kLvlL2 | abi::kLvlL3) && peer;
  counted[kLocalDram] = hit_at(abi::kLvlLocalRam);
  counted[kRemoteDram] =
      hit_at(abi::kLvlRemoteRam1 | abi::kLvlRemoteRam2) || (at(abi::kLvlHit) && remote);
  counted[kLocalDramShared] = counted[kLocalDram] && snoop_hit;
  counted[kRemoteDramShared] = counted[kRemoteDram] && snoop_hit;
  if (at(abi::kLvlRemoteCache1 | abi::kLvlRemoteCache2) || remote) {
    counted[kRemoteHitm] = !snoop_hit && modified;
    counted[kRemotePeer] = !snoop_hit && !modified && peer;
    counted[kRemoteHits] = snoop_hit || counted[kRemotePeer];
  }
  counted[kLoadsMissed] = at(abi::kLvlMiss);
}

void classify_store(const abi::DataSource& source, Counted& counted) {
  const auto at = [&](unsigned levels) { return (source.lvl & levels) == levels; };
  counted[kStoresUncached] = at(abi::kLvlHit | abi::kLvlUncached);
  counted[kStoreL1Hits] = at(abi::kLvlHit | abi::kLvlL1);
  counted[kStoreL1Misses] = at(abi::kLvlMiss | abi::kLvlL1);
  counted[kStoresNoLevel] = at(abi::kLvlUnknown);
}

Counted classify(std::uint64_t data_src, bool has_address) {
  const auto source = abi::DataSource::unpack(data_src);
  Counted counted;
  counted[kRecords] = true;
  counted[kLocked] = (source.lock & abi::kLockLocked) != 0;
  counted[kBlockedByData] = (source.blk & abi::kBlockedData) != 0;
  counted[kBlockedByAddress] = (source.blk & abi::kBlockedAddress) != 0;
  counted[kLoads] = (source.op & abi::kOpLoad) != 0;
  counted[kStores] = !counted[kLoads] && (source.op & abi::kOpStore) != 0;
  if (!counted[kLoads] && !counted[kStores]) {
    counted[kUnparsed] = true;
  } else if (!has_address) {
    counted[counted[kLoads] ? kLoadsNoAddress : kStoresNoAddress] = true;
  } else if (counted[kLoads]) {
    classify_load(source, counted);
  } else {
    classify_store(source, counted);
  }
  return counted;
}

// Counts samples by their data_src word, and classifies each word once.
class Counting {
 public:
  const Counted& add(const access::Access& access) {
    const bool has_address = access.own_address() != 0;
    const std::uint64_t source = own_source(access);
    const std::size_t index = indexes_.at(has_address ? 1 : 0).get(source, [&] {
      kinds_.emplace_back(classify(source, has_address), 0);
      return kinds_.size() - 1;
    });
    ++kinds_[index].second;
    return kinds_[index].first;
  }

  void merge(const Counting& other) {
    kinds_.insert(kinds_.end(), other.kinds_.begin(), other.kinds_.end());
  }

  Counts counts() const {
    Counts counts{};
    for (const auto& [counted, samples] : kinds_) {
      for (std::size_t counter = 0; counter < kCounterCount; ++counter) {
        counts.at(counter) += counted[counter] ? samples : 0;
      }
    }
    return counts;
  }

 private:
  std::array<Memo<std::size_t>, 2> indexes_;
  std::vector<std::pair<Counted, std::uint64_t>> kinds_;
};

struct TraceCounter {
  const timeline::Timeline& timeline;
  LineFinder finder;
  EvidenceRule rule;
  const std::unordered_set<LineId>* only_lines = nullptr;  // if set, no other samples count
  Counting counting;
  std::uint64_t unmapped = 0;
  std::unordered_set<LineId> snooped_lines;

  // perf looks for both addresses on the side of the kernel boundary where the CPU was.
  bool is_mapped(const access::Access& access, std::uint64_t address) const {
    return (access.mode == abi::CpuMode::kKernel ? timeline.find_in_kernel(address, access.clock)
                                                 : timeline.find(access.pid, address, access.clock))
               .index != timeline::kNone;
  }

  void add(query::KeyReader& /*reader*/, access::Batch batch) {
    for (const access::Access& access : batch) {
      const auto place = rule.saw_address(access) ? finder.find(access) : std::nullopt;
      if (!rule.counts(access) ||
          (only_lines != nullptr && (!place || !only_lines->contains(place->line)))) {
        continue;
      }
      const Counted& counted = counting.add(access);
      if (access.own_address() == 0 || counted[kUnparsed]) {
        continue;
      }
      unmapped += is_mapped(access, access.addr) && is_mapped(access, access.ip) ? 0U : 1U;
      if (place && (counted[kLocalHitm] || counted[kRemoteHitm] || counted[kLocalPeer] ||
                    counted[kRemotePeer])) {
        snooped_lines.insert(place->line);
      }
    }
  }

  void merge(TraceCounter other) {
    counting.merge(other.counting);
    unmapped += other.unmapped;
    snooped_lines.merge(other.snooped_lines);
  }
};

struct Statistic {
  std::string_view key;
  std::string_view label;
  table::Cell value;
};

std::vector<Statistic> trace_statistics(const Counts& of) {
  const std::uint64_t misses = of[kLocalDram] + of[kRemoteDram] + of[kRemoteHits] + of[kRemoteHitm];
  const std::uint64_t shared = of[kLocalDramShared] + of[kRemoteDramShared];
  const auto of_misses = [&](Counter counter) {
    return misses == 0
               ? table::Cell()
               : table::Share{static_cast<double>(of.at(counter)) / static_cast<double>(misses)};
  };
  return {
      {"records", "Total records", of[kRecords]},
      {"locked", "Locked Load/Store Operations", of[kLocked]},
      {"loads", "Load Operations", of[kLoads]},
      {"loads_uncacheable", "Loads - uncacheable", of[kLoadsUncached]},
      {"loads_io", "Loads - IO", of[kLoadsIo]},
      {"loads_miss", "Loads - Miss", of[kLoadsMissed]},
      {"loads_no_address", "Loads - no mapping", of[kLoadsNoAddress]},
      {"fill_buffer_hits", "Load Fill Buffer Hit", of[kFillBufferHits]},
      {"l1_hits", "Load L1D hit", of[kL1Hits]},
      {"l2_hits", "Load L2D hit", of[kL2Hits]},
      {"llc_hits", "Load LLC hit", of[kLlcHits]},
      {"local_hitm", "Load Local HITM", of[kLocalHitm]},
      {"remote_hitm", "Load Remote HITM", of[kRemoteHitm]},
      {"remote_hits", "Load Remote HIT", of[kRemoteHits]},
      {"local_dram", "Load Local DRAM", of[kLocalDram]},
      {"remote_dram", "Load Remote DRAM", of[kRemoteDram]},
      {"exclusive", "Load MESI State Exclusive", of[kLocalDram] + of[kRemoteDram] - shared},
      {"shared", "Load MESI State Shared", shared},
      {"llc_misses", "Load LLC Misses", misses},
      {"blocked_by_data", "Load access blocked by data", of[kBlockedByData]},
      {"blocked_by_address", "Load access blocked by address", of[kBlockedByAddress]},
      {"local_peer", "Load HIT Local Peer", of[kLocalPeer]},
      {"remote_peer", "Load HIT Remote Peer", of[kRemotePeer]},
      {"misses_to_local_dram", "LLC Misses to Local DRAM", of_misses(kLocalDram)},
      {"misses_to_remote_dram", "LLC Misses to Remote DRAM", of_misses(kRemoteDram)},
      {"misses_to_remote_hit", "LLC Misses to Remote cache (HIT)", of_misses(kRemoteHits)},
      {"misses_to_remote_hitm", "LLC Misses to Remote cache (HITM)", of_misses(kRemoteHitm)},
      {"stores", "Store Operations", of[kStores]},
      {"stores_uncacheable", "Store - uncacheable", of[kStoresUncached]},
      {"stores_no_address", "Store - no mapping", of[kStoresNoAddress]},
      {"store_l1_hits", "Store L1D Hit", of[kStoreL1Hits]},
      {"store_l1_misses", "Store L1D Miss", of[kStoreL1Misses]},
      {"stores_no_level", "Store No available memory level", of[kStoresNoLevel]},
      {"unmapped", "No Page Map Rejects", of[kUnmapped]},
      {"unparsed", "Unable to parse data source", of[kUnparsed]},
  };
}

std::vector<Statistic> line_statistics(std::uint64_t lines, const Counts& of) {
  return {
      {"lines", "Total Shared Cache Lines", lines},
      {"loads", "Load HITs on shared lines", of[kLoads]},
      {"fill_buffer_hits", "Fill Buffer Hits on shared lines", of[kFillBufferHits]},
      {"l1_hits", "L1D hits on shared lines", of[kL1Hits]},
      {"l2_hits", "L2D hits on shared lines", of[kL2Hits]},
      {"llc_hits", "LLC hits on shared lines", of[kLlcHits]},
      {"peer_hits", "Load hits on peer cache or nodes", of[kLocalPeer] + of[kRemotePeer]},
      {"locked", "Locked Access on shared lines", of[kLocked]},
      {"blocked", "Blocked Access on shared lines", of[kBlockedByData] + of[kBlockedByAddress]},
      {"stores", "Store HITs on shared lines", of[kStores]},
      {"store_l1_hits", "Store L1D hits on shared lines", of[kStoreL1Hits]},
      {"stores_no_level", "Store No available memory level", of[kStoresNoLevel]},
      {"hitm_and_stores", "Total Merged records", of[kLocalHitm] + of[kRemoteHitm] + of[kStores]},
  };
}

void add_section(table::Document& document, const std::string& key, std::string title,
                 const std::vector<Statistic>& statistics, bool as_fields) {
  std::vector<table::Row> rows;
  for (const Statistic& statistic : statistics) {
    const std::string name = key + '.' + std::string(statistic.key);
    document.fields.push_back({name, statistic.value});
    rows.push_back({{name, std::string(statistic.label), statistic.value}});
  }
  if (!as_fields) {
    document.tables.push_back({.columns = {{.key = "key", .is_key = true},
                                           {"name", std::move(title)},
                                           {"value", "Count", table::Fit::kNumber, "-", 1}}});
    document.tables.back().set_rows(std::move(rows));
  }
}

}  // namespace

table::Document make_statistics(query::Query& query, bool pair_lines, bool as_fields) {
  query.analysis().prepare(query::Needs::kHistory);
  access::Profile& profile = query.analysis().profile();
  const timeline::Timeline& timeline = profile.timeline();
  const LineFinder finder(query.analysis(), line_size_of(profile, pair_lines));
  const EvidenceRule rule(profile);

  const auto count = [&](const std::unordered_set<LineId>* only_lines) {
    std::optional<TraceCounter> merged;
    query.collect(
        {}, [&] { return TraceCounter{timeline, finder, rule, only_lines}; },
        [&](TraceCounter counter) { merged.emplace(std::move(counter)); });
    query.run();
    return std::move(merged).value();
  };
  const TraceCounter trace = count(nullptr);
  const std::unordered_set<LineId>& lines = trace.snooped_lines;
  Counts all = trace.counting.counts();
  all[kUnmapped] = trace.unmapped;
  // The samples that are no accesses never reach a filter, and perf makes none from an SPE trace.
  if (query.counts().spe_records == 0 && count_filtered(query) == 0) {
    all[kRecords] += query.counts().not_memory;
    all[kUnparsed] += query.counts().not_memory;
  }
  const Counts on_lines = lines.empty() ? Counts{} : count(&lines).counting.counts();

  table::Caveats found = caveats::loss_caveats(profile, query.counts());
  if (std::ranges::count(profile.events(), access::LevelSource::kHardware,
                         &access::EventTraits::levels) == 0) {
    found.push_back(
        {"no_snoops", table::Severity::kWarning,
         "These samples cannot show HITM or peer snoops, so counts of zero prove nothing: run "
         "'memprof c2c' without --stats."});
  }
  table::Document document{.header = caveats::texts_of(found), .caveats = found};
  add_section(document, "trace", "Trace Event Information", trace_statistics(all), as_fields);
  add_section(document, "shared_lines", "Global Shared Cache SharedLine Event Information",
              line_statistics(lines.size(), on_lines), as_fields);
  return document;
}

}  // namespace memprof::c2c
