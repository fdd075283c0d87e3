#include "rules/page_use.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "memprof/base/ratio.h"

namespace memprof::advice {
namespace {

using access::Cause;
using access::ObjectKind;
using Source = PageUse::Source;

// From here up, allocators give a block pages of its own.
constexpr std::uint64_t kLeastOwnPagesBytes = 128 << 10;
constexpr std::uint64_t kLargestSmallPage = 64 << 10;

struct FaultTick {
  std::uint32_t pid = 0;
  std::uint64_t address = 0;
  std::uint64_t clock = 0;
  std::uint32_t tid = 0;

  friend auto operator<=>(const FaultTick&, const FaultTick&) = default;
};

struct PageTicks {
  PageUse use;  // only its sums
  access::DataObject object;
  std::vector<FaultTick> faults;
  std::set<std::uint64_t> faulted_blocks;                    // by index among the heap's objects
  std::map<std::uint32_t, std::set<std::uint64_t>> regions;  // by pid, in units of kRegionBytes
  struct Instruction {
    std::uint64_t wait_ns = 0;
    access::Access example;
  };
  std::map<std::uint64_t, Instruction> instructions;

  static constexpr std::uint64_t kRegionBytes = 2 << 20;

  void add_instruction(std::uint64_t ip, const Instruction& more) {
    const auto [entry, is_new] = instructions.try_emplace(ip, more);
    if (!is_new) {
      entry->second.wait_ns += more.wait_ns;
      if (std::tie(more.example.clock, more.example.tid) <
          std::tie(entry->second.example.clock, entry->second.example.tid)) {
        entry->second.example = more.example;
      }
    }
  }

  void note_object(const access::DataObject& other) {
    if (object.kind == ObjectKind::kUnknown ||
        std::tie(other.size, other.instance) > std::tie(object.size, object.instance)) {
      object = other;
    }
  }
};

void add_waits(PageUse& sum, const PageUse& more) {
  for (const auto member : {&PageUse::fault_ns, &PageUse::walk_ns, &PageUse::line_after_walk_ns,
                            &PageUse::on_small_pages_ns, &PageUse::on_huge_pages_ns}) {
    sum.*member += more.*member;
  }
}

bool gives_pages_back(std::string_view function) {
  constexpr auto kCalls = std::to_array<std::string_view>(
      {"munmap", "mmap", "mmap64", "brk", "madvise", "runtime.madvise", "runtime.madvise.abi0"});
  function.remove_prefix(function.starts_with("__GI_") ? 5 : 0);
  function.remove_prefix(std::min(function.find_first_not_of('_'), function.size()));
  return std::ranges::count(kCalls, function) != 0;
}

class PageCollector {
 public:
  void add(query::KeyReader& reader, access::Batch batch) {
    const auto functions = reader.values(*function_key_, batch);
    for (std::size_t index = 0; index < batch.size(); ++index) {
      const access::Access& tick = batch[index];
      if (tick.cause != Cause::kNone) {
        add_wait(reader, tick);
      } else if (tick.cpu_ns != 0) {
        other_ns[static_cast<access::NameId>(functions[index])] += tick.cpu_ns;
      }
    }
  }

  void merge(PageCollector&& other) {
    for (const auto& [function, cpu_ns] : other.other_ns) {
      other_ns[function] += cpu_ns;
    }
    for (auto& [name, more] : other.objects) {
      PageTicks& ticks = objects[name];
      add_waits(ticks.use, more.use);
      ticks.note_object(more.object);
      ticks.faults.insert(ticks.faults.end(), more.faults.begin(), more.faults.end());
      ticks.faulted_blocks.merge(more.faulted_blocks);
      for (auto& [pid, regions] : more.regions) {
        ticks.regions[pid].merge(regions);
      }
      for (const auto& [ip, instruction] : more.instructions) {
        ticks.add_instruction(ip, instruction);
      }
    }
  }

  std::map<access::NameId, PageTicks> objects;
  std::map<access::NameId, std::uint64_t> other_ns;  // by function, of ticks that did not wait

 private:
  void add_wait(query::KeyReader& reader, const access::Access& tick) {
    PageUse wait;
    if (tick.cause == Cause::kPageFault) {
      wait.fault_ns = tick.cpu_ns;
    } else if (tick.cause == Cause::kTlb) {
      wait.walk_ns = tick.cpu_ns;
    } else if (tick.cause != Cause::kOtherCore &&
               (abi::DataSource::unpack(tick.data_src).dtlb & abi::kTlbMiss) != 0) {
      wait.line_after_walk_ns = tick.cpu_ns;
    } else {
      return;
    }
    const access::DataObject object = reader.objects().find(tick);
    if (object.kind != ObjectKind::kHeap && object.kind != ObjectKind::kGlobal &&
        object.kind != ObjectKind::kAnonymous) {
      return;
    }
    if (const auto page_size = reader.pages().page_size(tick)) {
      (*page_size <= kLargestSmallPage ? wait.on_small_pages_ns : wait.on_huge_pages_ns) =
          tick.cpu_ns;
    }
    PageTicks& ticks = objects[object.name];
    add_waits(ticks.use, wait);
    ticks.note_object(object);
    ticks.regions[tick.pid].insert(tick.addr / PageTicks::kRegionBytes);
    PageTicks::Instruction instruction{tick.cpu_ns, tick};
    instruction.example.callchain = instruction.example.user_regs =
        instruction.example.user_stack = {};
    ticks.add_instruction(tick.ip, instruction);
    if (wait.fault_ns != 0) {
      ticks.faults.push_back({tick.pid, tick.addr, tick.clock, tick.tid});
      if (object.kind == ObjectKind::kHeap) {
        ticks.faulted_blocks.insert(object.instance - 1);
      }
    }
  }

  const query::SortKey* function_key_ = &query::sort_key("sym");
};

// Ticks are few, so memory is taken to lie between any two that are nearer than this.
constexpr std::uint64_t kWidestGapBytes = 256 << 20;

std::uint64_t spanned_bytes(const PageTicks& ticks) {
  std::uint64_t bytes = 0;
  for (const auto& [pid, regions] : ticks.regions) {
    std::uint64_t last = 0;
    for (const std::uint64_t region : regions) {
      const std::uint64_t gap = (region - std::exchange(last, region)) * PageTicks::kRegionBytes;
      bytes += gap != 0 && gap <= kWidestGapBytes ? gap : PageTicks::kRegionBytes;
    }
  }
  return bytes;
}

// Large blocks that faulted one after another could have been the same block.
double repeated_share_of_blocks(const PageTicks& ticks,
                                std::span<const perfdata::HeapObject> blocks) {
  std::vector<std::tuple<std::uint32_t, std::uint64_t, bool, std::uint64_t>> steps;
  std::uint64_t all_bytes = 0;
  for (const std::uint64_t index : ticks.faulted_blocks) {
    const perfdata::HeapObject& block = blocks[index];
    all_bytes += block.size;
    steps.emplace_back(block.pid, block.from, true, block.size);
    steps.emplace_back(block.pid, block.until, false, block.size);
  }
  std::ranges::sort(steps);
  std::map<std::uint32_t, std::uint64_t> peaks;
  std::uint64_t live_bytes = 0;
  for (const auto& [pid, time, begins, size] : steps) {
    live_bytes += begins ? size : -size;
    peaks[pid] = std::max(peaks[pid], live_bytes);
  }
  std::uint64_t repeated_bytes = all_bytes;
  for (const auto& [pid, peak] : peaks) {
    repeated_bytes -= peak;
  }
  return ratio_of(repeated_bytes, all_bytes);
}

// Where blocks do not tell, two signs must agree, since a fault's cost varies severalfold and a
// first touch may be in any order. The faults take far longer than the memory could need once, and
// threads come back to addresses between those where they have faulted.
double repeated_share_of_range(PageTicks& ticks, double once_ns) {
  constexpr double kLeastExcess = 4;
  constexpr double kLeastReturns = 0.3;
  std::ranges::sort(ticks.faults, {},
                    [](const FaultTick& tick) { return std::tie(tick.clock, tick.address); });
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::set<std::uint64_t>> earlier_by_thread;
  std::uint64_t returns = 0;
  for (const FaultTick& tick : ticks.faults) {
    std::set<std::uint64_t>& earlier = earlier_by_thread[{tick.pid, tick.tid}];
    const auto [place, is_new] = earlier.insert(tick.address);
    const bool is_between = place != earlier.begin() && std::next(place) != earlier.end() &&
                            *std::next(place) - *std::prev(place) <= kWidestGapBytes;
    returns += !is_new || is_between ? 1U : 0U;
  }
  const auto fault_ns = static_cast<double>(ticks.use.fault_ns);
  const bool is_repeated =
      fault_ns >= kLeastExcess * once_ns && ratio_of(returns, ticks.faults.size()) >= kLeastReturns;
  return is_repeated ? 1 - once_ns / fault_ns : 0;
}

void describe_block(PageUse& use, const access::DataObject& object,
                    const perfdata::HeapObject& block, const access::NamePool& names) {
  const bool is_mapped = block.call == abi::HeapCall::kMmap || block.call == abi::HeapCall::kMremap;
  use.source =
      is_mapped || object.size >= kLeastOwnPagesBytes ? Source::kBlock : Source::kAllocator;
  use.starts_as_zeros = is_mapped || block.call == abi::HeapCall::kCalloc;
  const access::Site& site = *object.site;
  use.allocated = site.pool == access::Site::Pool::kOfLibrary ? "" : site.where;
  use.allocation_line = site.has_line ? names[site.location].text : "";
  if (site.own_call < site.calls.size()) {
    if (const access::Call& call = site.calls[site.own_call];
        call.module != nullptr && call.return_address != 0) {
      use.language = call.module->language_at(call.return_address - 1);
    }
  }
}

PageUse describe_use(query::Query& query, query::KeyReader& reader, access::NameId name,
                     PageTicks& ticks) {
  const perfdata::HeapNotes& heap = query.profile().history().notes.heap;
  PageUse use = ticks.use;
  use.object = reader.names()[name].text;
  const auto busiest = std::ranges::max_element(
      ticks.instructions, {}, [](const auto& entry) { return entry.second.wait_ns; });
  use.code = code_site_of(reader, busiest->second.example);
  use.language = use.code.language;
  use.largest_size = ticks.object.size;
  if (ticks.object.kind == ObjectKind::kHeap) {
    describe_block(use, ticks.object, heap.objects[ticks.object.instance - 1], reader.names());
  } else if (ticks.object.kind == ObjectKind::kGlobal) {
    use.source = Source::kVariable;
  } else if (use.object.starts_with("[heap]")) {
    use.source = Source::kAllocator;
  }
  const auto counts = query.analysis().object_counts(name);
  const bool has_own_pages = use.source == Source::kBlock || use.source == Source::kVariable;
  use.bytes = std::max(use.largest_size,
                       has_own_pages && counts ? counts->live_bytes : spanned_bytes(ticks));
  use.allocated_bytes = std::max(use.bytes, has_own_pages && counts ? counts->allocated_bytes : 0);
  if (use.source == Source::kBlock) {
    use.repeated_share = repeated_share_of_blocks(ticks, heap.objects);
  } else if (use.source != Source::kVariable && use.fault_ns != 0) {
    use.repeated_share =
        repeated_share_of_range(ticks, static_cast<double>(use.bytes) * fault_ns_per_byte(query));
  }
  return use;
}

PageUses describe_uses(Inquiry& inquiry, PageCollector found) {
  // A smaller wait is not worth reading debug info for.
  constexpr std::uint64_t kCpuTimePerLeastWait = 500;
  query::Query& query = inquiry.query;
  query::KeyReader reader(query.analysis());
  PageUses uses;
  for (auto& [name, ticks] : found.objects) {
    // Its pages follow other rules, and other processes' use of them is not known.
    const bool is_shared = reader.names()[name].text.find("shared ") != std::string::npos;
    if (!is_shared && ticks.use.wait_ns() >= inquiry.survey.all.cpu_ns / kCpuTimePerLeastWait) {
      uses.objects.push_back(describe_use(query, reader, name, ticks));
    }
  }
  std::ranges::sort(uses.objects, {}, [](const PageUse& use) {
    return std::pair(~use.wait_ns(), std::string_view(use.object));
  });
  for (const auto& [function, cpu_ns] : found.other_ns) {
    uses.release_ns += gives_pages_back(reader.names()[function].text) ? cpu_ns : 0;
  }
  for (const auto& file : query.analysis().profile().timeline().files()) {
    uses.runs_java |= file.path.ends_with("/libjvm.so");
    uses.has_jemalloc |= file.path.find("/libjemalloc.so") != std::string::npos;
  }
  return uses;
}

}  // namespace

void collect_page_uses(Inquiry& inquiry, std::function<void(const PageUses&)> then) {
  inquiry.query.collect(
      {query::Needs::kHistory, /*every_tick=*/true}, [] { return PageCollector(); },
      [&inquiry, then = std::move(then)](PageCollector found) {
        then(describe_uses(inquiry, std::move(found)));
      });
}

Finding finding_for(const PageUse& use, Kind kind) {
  // A fault inside memset or malloc says less than the line that asked for the memory.
  const bool names_access = use.code.is_own || use.allocation_line.empty();
  return {.kind = kind,
          .object = use.object,
          .function = use.code.function,
          .srcline = names_access ? use.code.srcline : use.allocation_line,
          .wait_ns = use.wait_ns()};
}

double fault_ns_per_byte(const query::Query& query) {
  constexpr double kSlowFaultNsPerByte = 0.6;
  const perfdata::PageTrial& trial = query.profile().history().notes.counts.page_trial;
  return trial.small_faults_ns != 0 && trial.huge_page_bytes != 0
             ? ratio_of(trial.small_faults_ns, trial.huge_page_bytes)
             : kSlowFaultNsPerByte;
}

}  // namespace memprof::advice
