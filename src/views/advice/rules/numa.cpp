#include <algorithm>
#include <map>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "memprof/base/ratio.h"
#include "memprof/table/table.h"
#include "rules/rules.h"

namespace memprof::advice {
namespace {

using access::Cause;
using NodeCounts = std::map<std::uint32_t, std::uint64_t>;

constexpr std::uint64_t kFewestPlacedSamples = 30;

// The samples of one object that say where both the page and the thread were.
struct Placement {
  NodeCounts homes;
  NodeCounts users;
  std::uint64_t samples = 0;
  std::uint64_t remote_samples = 0;
  // By pid and huge page, since that is the least that can be placed everywhere.
  std::map<std::pair<std::uint32_t, std::uint64_t>, NodeCounts> users_by_part;
};

void add_node_counts(NodeCounts& sum, const NodeCounts& more) {
  for (const auto& [node, count] : more) {
    sum[node] += count;
  }
}

class PlacementCollector {
 public:
  explicit PlacementCollector(const perfdata::Features& features) {
    for (const perfdata::NumaNode& node : features.nodes) {
      for (const auto cpu : node.cpus) {
        node_of_cpu_[static_cast<std::uint32_t>(cpu)] = node.id;
      }
    }
  }

  void add(query::KeyReader& reader, access::Batch batch) {
    constexpr std::uint64_t kPartBytes = 2 << 20;
    for (const access::Access& sample : batch) {
      // A borrowed address may be another thread's.
      const auto user = node_of_cpu_.find(sample.cpu);
      const auto home = user != node_of_cpu_.end() && sample.own_address() != 0
                            ? reader.pages().node(sample)
                            : std::nullopt;
      if (!home) {
        continue;
      }
      Placement& placement =
          objects[reader.fields().object_name(sample, reader.objects().find(sample))];
      ++placement.samples;
      placement.remote_samples += *home != user->second ? 1U : 0U;
      ++placement.homes[*home];
      ++placement.users[user->second];
      ++placement.users_by_part[{sample.pid, sample.addr / kPartBytes}][user->second];
    }
  }

  void merge(PlacementCollector&& other) {
    for (const auto& [name, more] : other.objects) {
      Placement& placement = objects[name];
      placement.samples += more.samples;
      placement.remote_samples += more.remote_samples;
      add_node_counts(placement.homes, more.homes);
      add_node_counts(placement.users, more.users);
      for (const auto& [part, users] : more.users_by_part) {
        add_node_counts(placement.users_by_part[part], users);
      }
    }
  }

  std::map<access::NameId, Placement> objects;

 private:
  std::map<std::uint32_t, std::uint32_t> node_of_cpu_;
};

// The node with most, and its share.
std::pair<std::uint32_t, double> main_node(const NodeCounts& counts, std::uint64_t all) {
  const auto most = std::ranges::max_element(counts, {}, &NodeCounts::value_type::second);
  return {most->first, ratio_of(most->second, all)};
}

// Whether two samples of one part are nearly always from one node. Parts with one sample say
// nothing.
bool is_partitioned(const Placement& placement) {
  constexpr double kLeastAgreement = 0.85;
  double agreeing = 0;
  double samples = 0;
  for (const auto& [part, users] : placement.users_by_part) {
    double count = 0;
    double pairs = 0;
    for (const auto& [node, of_node] : users) {
      count += static_cast<double>(of_node);
      pairs += static_cast<double>(of_node) * static_cast<double>(of_node - 1);
    }
    if (count > 1) {
      agreeing += pairs / (count - 1);
      samples += count;
    }
  }
  return samples >= kFewestPlacedSamples && agreeing >= kLeastAgreement * samples;
}

std::string node_shares_text(const NodeCounts& counts, std::uint64_t all) {
  std::vector<std::string> parts;
  for (const auto& [node, count] : counts) {
    if (count >= all / 20) {
      parts.push_back(fmt::format("node {} ({:.0f}%)", node, 100 * ratio_of(count, all)));
    }
  }
  return parts.empty() ? fmt::format("{} nodes", counts.size())
                       : fmt::to_string(fmt::join(parts, ", "));
}

struct MemoryWait {
  const WaitSite* busiest = nullptr;
  std::uint64_t remote_ns = 0;
  std::uint64_t unplaced_ns = 0;  // for memory that may be local or remote
};

// A remote line takes from 1.25 to 2.2 times as long as a local one, from sockets that are linked
// directly to those that are not, or to memory on CXL. A local one still waits for the rest.
constexpr double kLeastSavedOfRemote = 0.2;
constexpr double kMostSavedOfRemote = 0.55;
// Interleaving leaves as many accesses remote. It only shortens the queue at the one node.
constexpr double kMostSavedByInterleaving = 0.3;

void advise_placement(Inquiry& inquiry, const MemoryWait& wait, const Placement& placement) {
  constexpr double kNearlyAll = 0.9;
  constexpr double kLeastRemoteShare = 0.2;
  const double remote_share = ratio_of(placement.remote_samples, placement.samples);
  // Else the remote lines come from other sockets' caches, which is a matter of sharing.
  if (remote_share < kLeastRemoteShare) {
    return;
  }
  const WaitSite& site = *wait.busiest;
  Finding finding{
      .kind = Kind::kNuma,
      .object = site.object_name,
      .function = site.code.function,
      .srcline = site.code.srcline,
      .wait_ns = wait.remote_ns +
                 static_cast<std::uint64_t>(remote_share * static_cast<double>(wait.unplaced_ns))};
  finding.gain = part_of(finding.wait_ns, kLeastSavedOfRemote, kMostSavedOfRemote);
  finding.evidence = fmt::format(
      "{} lies on {}, and is used from {}. {:.0f}% of its accesses are remote, and wait for {}.",
      site.object_name, node_shares_text(placement.homes, placement.samples),
      node_shares_text(placement.users, placement.samples), 100 * remote_share,
      table::duration_text(finding.wait_ns));
  if (const auto [user, share] = main_node(placement.users, placement.samples);
      share >= kNearlyAll) {
    finding.summary = fmt::format("Placing {} on node {}", site.object_name, user);
    finding.edit =
        "A page goes to the node of the thread that first writes it. Have a thread that uses this "
        "object write it first, or keep the program and its memory on one node:";
    finding.code = fmt::format("numactl --cpunodebind={0} --preferred={0} COMMAND\n", user);
  } else if (is_partitioned(placement)) {
    finding.summary =
        fmt::format("Having each thread be the first to write its part of {}", site.object_name);
    finding.evidence += " Each part of it is used from one node.";
    finding.edit =
        "A page goes to the node of the thread that first writes it. Initialize the object in "
        "parallel, divided among the threads as its use is, and keep each thread on its node, as "
        "OMP_PROC_BIND=true does.";
  } else if (main_node(placement.homes, placement.samples).second >= kNearlyAll) {
    finding.gain = part_of(finding.wait_ns, 0, kMostSavedByInterleaving);
    finding.summary = fmt::format("Interleaving {} over the nodes", site.object_name);
    finding.edit =
        "Every node uses all of it, so no place is local to all. If it is only read, give each "
        "node a copy. Otherwise spread its pages, with numa_alloc_interleaved() or for the whole "
        "program:";
    finding.code = "numactl --interleave=all COMMAND\n";
  } else {
    return;
  }
  inquiry.findings.push_back(std::move(finding));
}

}  // namespace

void advise_on_numa(Inquiry& inquiry) {
  const access::Profile& profile = inquiry.query.profile();
  const perfdata::Features& features = profile.recording().features();
  std::map<std::string, MemoryWait> waits;
  for (const WaitSite& site : inquiry.survey.sites) {
    // The probe takes remote memory for RAM, and no backend knows where a scan's lines come from.
    const std::uint64_t remote_ns = site.wait_for({Cause::kRemote});
    const std::uint64_t unplaced_ns = site.wait_for({Cause::kBandwidth}) +
                                      (profile.has_bursts() ? site.wait_for({Cause::kRam}) : 0);
    if (remote_ns + unplaced_ns != 0 && !site.object_name.empty()) {
      MemoryWait& wait = waits[site.object_name];
      wait.busiest = wait.busiest != nullptr ? wait.busiest : &site;
      wait.remote_ns += remote_ns;
      wait.unplaced_ns += unplaced_ns;
    }
  }
  std::erase_if(waits, [&](const auto& entry) {
    return !inquiry.may_matter(entry.second.remote_ns + entry.second.unplaced_ns);
  });
  if (features.nodes.size() < 2 || waits.empty()) {
    return;
  }
  inquiry.query.collect(
      {query::Needs::kHistory}, [&features] { return PlacementCollector(features); },
      [&inquiry, waits = std::move(waits)](const PlacementCollector& found) {
        std::map<std::string_view, const Placement*> by_name;
        for (const auto& [name, placement] : found.objects) {
          by_name[inquiry.query.analysis().names()[name].text] = &placement;
        }
        for (const auto& [object, wait] : waits) {
          if (const Placement* const placement = by_name[object];
              placement != nullptr && placement->samples >= kFewestPlacedSamples) {
            advise_placement(inquiry, wait, *placement);
          } else if (inquiry.may_matter(wait.remote_ns)) {
            inquiry.gaps.push_back(
                fmt::format("{} waits for remote memory, but too few samples say where it lies. "
                            "Record a longer run, with --phys-data.",
                            object));
          }
        }
      });
}

}  // namespace memprof::advice
