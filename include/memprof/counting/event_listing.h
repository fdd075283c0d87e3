#pragma once

#include <optional>
#include <string>
#include <vector>

#include "memprof/backend/machine.h"
#include "memprof/backend/refusal.h"
#include "memprof/host/perf_syscalls.h"
#include "memprof/pmu/encoding.h"
#include "memprof/table/table.h"

namespace memprof::counting {

struct ListedEvent {
  std::string name;
  std::string pmu;  // empty if the machine has none for it
  std::string terms;
  std::optional<pmu::Encoding> encoding;  // absent if the machine does not say how to encode it
  std::string description;
  std::string source;    // "sysfs", "kernel", "intel backend" or a table's file
  bool sampled = false;  // it is for `record`, and not for `stat`
  std::optional<backend::Refusal> refusal;
};

struct ListingRequest {
  bool all = false;  // not only the memory events
  // Part of a name, a PMU or a description, in any case. It may hold a shell's wildcards.
  std::string pattern;

  bool matches(const std::string& text) const;
};

// Given a `kernel`, each event that sysfs allows is also opened once. That can only rule it out.
std::vector<ListedEvent> list_events(const backend::Machine& machine, const ListingRequest& request,
                                     host::PerfSyscalls* kernel);

// What `list-events` prints.
table::Document listing_document(const std::vector<ListedEvent>& events);
// What it adds for --all.
table::Table pmu_table(const pmu::Catalog& catalog, const ListingRequest& request);

}  // namespace memprof::counting
