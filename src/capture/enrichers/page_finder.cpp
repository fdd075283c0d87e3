#include "enrichers/page_finder.h"

#include <algorithm>
#include <utility>

#include "memprof/host/processes.h"
#include "memprof/host/system_files.h"

namespace memprof::capture {
namespace {

constexpr std::uint64_t kFactsPageSize = 4096;
// Each read of smaps is paid for by this many times as long without one.
constexpr int kRestPerRead = 100;
// Reads that may come at once, for the many small processes of a build.
constexpr std::chrono::milliseconds kSavedRest{200};
// Huge pages are split and collapsed with no record, so what smaps said does not hold for long.
constexpr std::chrono::seconds kMappingsLifetime{2};

const host::MappingPages* mapping_at(const std::vector<host::MappingPages>& mappings,
                                     std::uint64_t address) {
  const auto found = std::ranges::upper_bound(mappings, address, {}, &host::MappingPages::end);
  return found != mappings.end() && found->start <= address ? &*found : nullptr;
}

}  // namespace

std::uint64_t page_size_at(const host::MappingPages& mapping, std::uint64_t address,
                           std::uint64_t huge_page_size) {
  if (mapping.transparent_huge_bytes == 0) {
    return mapping.page_size;
  }
  if (huge_page_size == 0) {
    return 0;
  }
  // A transparent huge page is aligned, and wholly inside its mapping.
  const std::uint64_t first = round_up(mapping.start, huge_page_size);
  const std::uint64_t last = mapping.end / huge_page_size * huge_page_size;
  if (address < first || address >= last) {
    return mapping.page_size;
  }
  const bool all_huge = mapping.transparent_huge_bytes == last - first ||
                        mapping.transparent_huge_bytes == mapping.resident_bytes;
  return all_huge ? huge_page_size : 0;
}

PageFinder::PageFinder(host::HostPaths paths, std::optional<std::uint32_t> only_node)
    : paths_(std::move(paths)),
      only_node_(only_node),
      huge_page_size_(
          host::read_unsigned(paths_.sys() / "kernel/mm/transparent_hugepage/hpage_pmd_size")
              .value_or(0)) {}

void PageFinder::add(const abi::Sample& sample) {
  const bool in_user_space = static_cast<std::int64_t>(sample.addr) > 0;
  const bool sample_says = sample.phys_addr != 0 && sample.data_page_size != 0;
  if (!in_user_space || sample_says || static_cast<std::int32_t>(sample.pid) <= 0 ||
      page_count_ == kMaxFoundPages) {
    return;
  }
  Process& process = processes_[sample.pid];
  const std::uint64_t page = sample.addr / kFactsPageSize * kFactsPageSize;
  if (process.seen.insert(page).second) {
    ++page_count_;
    process.waiting.push_back({.pid = sample.pid, .time = sample.time, .address = page});
  }
}

// What was read of these addresses is out of date.
void PageFinder::on_mapping(const abi::MmapRecord& mapping, std::uint64_t /*time*/) {
  if (const auto found = processes_.find(mapping.pid); found != processes_.end()) {
    auto& mappings = found->second.mappings;
    const auto first =
        std::ranges::upper_bound(mappings, mapping.start, {}, &host::MappingPages::end);
    const auto last = std::ranges::lower_bound(
        first, mappings.end(), mapping.start + mapping.length, {}, &host::MappingPages::start);
    mappings.erase(first, last);
  }
}

void PageFinder::on_new_program(std::uint32_t pid, std::optional<std::uint32_t> /*parent*/,
                                std::uint64_t /*time*/) {
  processes_.erase(pid);
}

void PageFinder::on_process_end(std::uint32_t pid, std::uint64_t /*time*/) {
  if (const auto found = processes_.find(pid); found != processes_.end()) {
    found->second.has_ended = true;
  }
}

std::vector<perfdata::PageFacts> PageFinder::look_up() {
  std::vector<perfdata::PageFacts> found;
  std::vector<std::pair<Clock::time_point, std::uint32_t>> unread;
  for (auto& [pid, process] : processes_) {
    if (sizes_are_known(process)) {
      settle(pid, process, found);
    } else {
      unread.emplace_back(process.mappings_read_at, pid);
    }
  }
  std::ranges::sort(unread);  // the longest wait first
  for (const auto& [read_at, pid] : unread) {
    if (Clock::now() >= next_read_at_) {
      read_sizes(pid, processes_.at(pid));
      settle(pid, processes_.at(pid), found);
    }
  }
  std::erase_if(processes_, [](const auto& entry) {
    return entry.second.has_ended && entry.second.waiting.empty();
  });
  return found;
}

std::vector<perfdata::PageFacts> PageFinder::look_up_all() {
  next_read_at_ = {};
  std::vector<perfdata::PageFacts> found = look_up();
  for (auto& [pid, process] : processes_) {
    settle(pid, process, found);
  }
  return found;
}

void PageFinder::forget_pages() {
  std::erase_if(processes_, [](const auto& entry) {
    return entry.second.seen.empty() && entry.second.waiting.empty();
  });
  page_count_ = 0;
  for (auto& [pid, process] : processes_) {
    process.seen.clear();
    page_count_ += process.waiting.size();
  }
}

bool PageFinder::sizes_are_known(const Process& process) const {
  return process.waiting.empty() ||
         (Clock::now() - process.mappings_read_at < kMappingsLifetime &&
          std::ranges::all_of(
              process.waiting,
              [&process](const perfdata::PageFacts& page) {
                return mapping_at(process.mappings, page.address) != nullptr;
              }));
}

void PageFinder::read_sizes(std::uint32_t pid, Process& process) {
  const Clock::time_point start = Clock::now();
  const auto status = host::read_task_status(paths_, static_cast<pid_t>(pid));
  if (!status || status->exited) {
    return;  // what was read while it ran is the best there is
  }
  process.mappings.clear();
  if (status->resident_bytes <= kMaxResidentBytesForPageSizes) {
    process.mappings = host::read_mapping_pages(paths_, static_cast<pid_t>(pid));
  }
  // With nothing resident, a mapping says nothing of the pages that it will get.
  std::erase_if(process.mappings, [](const host::MappingPages& mapping) {
    return mapping.resident_bytes == 0 && mapping.hugetlb_bytes == 0;
  });
  process.mappings_read_at = Clock::now();
  next_read_at_ = std::max(next_read_at_, start - kSavedRest) +
                  kRestPerRead * (process.mappings_read_at - start);
}

void PageFinder::settle(std::uint32_t pid, Process& process,
                        std::vector<perfdata::PageFacts>& found) const {
  std::vector<perfdata::PageFacts> pages = std::exchange(process.waiting, {});
  std::vector<std::optional<std::uint32_t>> nodes(pages.size(), only_node_);
  if (!only_node_ && !pages.empty()) {
    std::vector<std::uint64_t> addresses(pages.size());
    std::ranges::transform(pages, addresses.begin(), &perfdata::PageFacts::address);
    nodes = host::page_nodes(paths_, static_cast<pid_t>(pid), addresses);
  }
  for (std::size_t index = 0; index < pages.size(); ++index) {
    perfdata::PageFacts& page = pages[index];
    page.node = nodes[index];
    if (const host::MappingPages* mapping = mapping_at(process.mappings, page.address)) {
      page.page_size = page_size_at(*mapping, page.address, huge_page_size_);
    }
    if (page.node || page.page_size != 0) {
      found.push_back(page);
    }
  }
}

}  // namespace memprof::capture
