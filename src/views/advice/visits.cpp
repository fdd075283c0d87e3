#include "visits.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <tuple>

#include "memprof/base/ratio.h"

namespace memprof::advice {
namespace {

constexpr std::uint64_t kLargestStruct = 8192;

constexpr std::size_t kMostVisitsOfSite = 128;
constexpr std::size_t kMostSitesOfStruct = 32;
constexpr std::size_t kMostStructs = 16;

// Zero if the access is to an array within the struct, at an index that nothing tells.
std::uint64_t start_of_struct(const WaitSite& site, std::uint64_t address) {
  const std::uint64_t size = site.record()->size;
  if (!site.indexes_member()) {
    return address - site.field.field->offset - (site.example.addr - site.field.start);
  }
  const access::DataObject& object = site.object;
  const bool is_in_array = address - object.start < object.size && object.size % size == 0;
  return is_in_array ? address - (address - object.start) % size : 0;
}

Visit visit_in_burst(const WaitSite& site, const access::Fetch& fetch, std::uint64_t start) {
  Visit visit{.site = &site, .start = start, .is_scan = site.fetched.stride != 0};
  const std::uint64_t size = site.record()->size;
  const abi::LineUse* first = nullptr;
  for (const abi::LineUse& use : fetch.burst->lines) {
    const std::uint64_t line = use.address - use.address % access::kFetchedLineBytes;
    if (line + access::kFetchedLineBytes - start >= size + access::kFetchedLineBytes) {
      continue;
    }
    for (std::uint64_t rest = use.used_bytes; rest != 0; rest &= rest - 1) {
      const std::uint64_t offset = line + static_cast<unsigned>(std::countr_zero(rest)) - start;
      if (offset >= size) {
        continue;
      }
      if (visit.bytes.empty() || visit.bytes.back().end != offset) {
        visit.bytes.push_back({offset, offset});
      }
      ++visit.bytes.back().end;
      first = first != nullptr ? first : &use;
      visit.is_dependent |= use.depth > first->depth;
    }
  }
  return visit;
}

void add_visits_in_bursts(const WaitSite& site, std::vector<Visit>& visits) {
  const std::size_t first = visits.size();
  const std::size_t step = site.fetches.size() / kMostVisitsOfSite + 1;
  for (std::size_t index = 0; index < site.fetches.size(); index += step) {
    const access::Fetch& fetch = site.fetches[index];
    const std::uint64_t start = start_of_struct(site, fetch.use->address);
    if (fetch.use->has(abi::LineUse::kWhole) && start != 0) {
      if (Visit visit = visit_in_burst(site, fetch, start); !visit.bytes.empty()) {
        visits.push_back(std::move(visit));
      }
    }
  }
  for (Visit& visit : std::span(visits).subspan(first)) {
    visit.wait_ns = ratio_of(site.miss_ns(), visits.size() - first);
  }
}

// A site that is not followed, or that no burst saw, is taken to be like those that wait for the
// same field of the same object.
std::vector<Visit> visits_in_bursts(const SiteGroup& group) {
  struct Waits {
    std::uint64_t of_all = 0;
    std::uint64_t of_followed = 0;
  };
  std::map<std::pair<const access::TypeField*, std::string_view>, Waits> by_data;
  std::vector<Visit> visits;
  std::size_t followed = 0;
  for (const WaitSite* const site : group.sites) {
    const std::size_t before = visits.size();
    if (followed < kMostSitesOfStruct) {
      add_visits_in_bursts(*site, visits);
    }
    Waits& waits = by_data[{site->field.field, site->object_name}];
    waits.of_all += site->miss_ns();
    if (visits.size() != before) {
      waits.of_followed += site->miss_ns();
      ++followed;
    }
  }
  for (Visit& visit : visits) {
    const Waits& waits = by_data[{visit.site->field.field, visit.site->object_name}];
    visit.wait_ns *= ratio_of(waits.of_all, waits.of_followed);
  }
  return visits;
}

// The offsets and sizes of the fields that a function's samples touch. Where there are no bursts,
// these are taken to be used together.
using SampledUse = std::set<std::pair<std::uint64_t, std::uint64_t>>;

struct UseCollector {
  std::map<std::pair<std::uint64_t, std::uint64_t>, SampledUse> uses;  // by shape and function

  void add(query::KeyReader& reader, access::Batch batch) {
    const auto functions = reader.values(query::sort_key("sym"), batch);
    const auto found = reader.fields_of(batch);
    for (std::size_t index = 0; index < batch.size(); ++index) {
      const access::TypeField* const field = found[index].field;

      if (field != nullptr && field->is_member && batch[index].cause != access::Cause::kPageFault) {
        uses[{field->type->shape, functions[index]}].emplace(
            field->offset, std::max<std::uint64_t>(field->size, field->width));
      }
    }
  }

  void merge(UseCollector&& other) {
    for (auto& [key, use] : other.uses) {
      uses[key].merge(use);
    }
  }
};

void add_sampled_visit(const WaitSite& site, const SampledUse& use, std::vector<Visit>& visits) {
  const std::uint64_t start =
      site.example.place() != 0 ? start_of_struct(site, site.example.addr) : 0;
  Visit visit{&site, static_cast<double>(site.miss_ns()), start, {}, site.addresses.move_one_way()};
  const std::uint64_t size = site.record()->size;
  for (const auto& [offset, width] : use) {
    if (offset < size) {
      visit.bytes.push_back({offset, offset + std::min(width, size - offset)});
    }
  }
  if (start != 0 && !visit.bytes.empty()) {
    visits.push_back(std::move(visit));
  }
}

std::vector<StructVisits> waited_structs(const Inquiry& inquiry) {
  std::vector<SiteGroup> groups = group_sites(inquiry.survey, [&](const WaitSite& site) {
    const types::Type* const record = site.record();
    return record != nullptr && record->size <= kLargestStruct && inquiry.surely_misses(site)
               ? std::optional(std::to_string(record->shape))
               : std::nullopt;
  });
  std::ranges::stable_sort(groups, std::greater(), &SiteGroup::miss_ns);
  groups.resize(std::min(groups.size(), kMostStructs));
  std::vector<StructVisits> structs;
  structs.reserve(groups.size());
  for (SiteGroup& group : groups) {
    structs.push_back({group.top().record(), std::move(group)});
  }
  return structs;
}

}  // namespace

double lines_of(std::span<const AddressRange> bytes, std::uint64_t start, std::uint64_t line_size) {
  std::set<std::uint64_t> lines;
  for (const AddressRange& range : bytes) {
    for (std::uint64_t line = (start % line_size + range.start) / line_size;
         line * line_size < start % line_size + range.end; ++line) {
      lines.insert(line);
    }
  }
  return static_cast<double>(lines.size());
}

void find_visits(Inquiry& inquiry, const std::function<void(const StructVisits&)>& then) {
  std::vector<StructVisits> structs = waited_structs(inquiry);
  if (inquiry.survey.sees_order) {
    for (StructVisits& each : structs) {
      each.visits = visits_in_bursts(each.group);
      then(each);
    }
  } else if (!structs.empty() && inquiry.may_matter(structs.front().group.miss_ns)) {
    inquiry.query.collect(
        {query::Needs::kHistory}, [] { return UseCollector(); },
        [structs = std::move(structs), then](UseCollector found) mutable {
          for (StructVisits& each : structs) {
            for (const WaitSite* const site : each.group.sites) {
              add_sampled_visit(*site, found.uses[{each.type->shape, site->code.symbol}],
                                each.visits);
            }
            then(each);
          }
        });
  }
}

}  // namespace memprof::advice
