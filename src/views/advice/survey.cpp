#include "survey.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "memprof/access/level.h"
#include "memprof/base/ratio.h"
#include "memprof/symbols/system_source.h"

namespace memprof::advice {
namespace {

constexpr std::size_t kMostSites = 1000;
constexpr std::size_t kFewestFetchesOfObject = 16;
constexpr std::size_t kFewestColumns = 3;
// Compilers unroll a loop no more often.
constexpr std::uint64_t kMostUnrolled = 8;

struct TimedLoads {
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
};

class SiteCollector {
 public:
  // The process, the instruction, and the names of the object and the field.
  using Key = std::tuple<std::uint32_t, std::uint64_t, access::NameId, access::NameId>;

  SiteCollector(bool counts_loads, std::vector<std::uint64_t> left_out)
      : counts_loads_(counts_loads), left_out_(std::move(left_out)) {}

  void add(query::KeyReader& reader, access::Batch batch) {
    for (const access::Access& tick : batch) {
      all.add(tick);
      if (tick.cpu_ns != 0) {
        lowest_tid = std::min(lowest_tid, tick.tid);
        highest_tid = std::max(highest_tid, tick.tid);
      } else if (counts_loads_) {
        add_timed_load(tick);
      }
      if (tick.cause == access::Cause::kNone || is_left_out(reader, tick)) {
        continue;
      }
      WaitSite site{.example = tick, .object = reader.objects().find(tick)};
      site.example.callchain = site.example.user_regs = site.example.user_stack = {};
      site.field = reader.fields().find(tick, site.object);
      site.wait.add(tick);
      site.addresses.add(tick);
      const Key key{tick.pid, tick.ip, reader.fields().object_name(tick, site.object),
                    site.field.name};
      add_site(key, std::move(site));
    }
  }

  void merge(SiteCollector&& other) {
    all.add(other.all);
    lowest_tid = std::min(lowest_tid, other.lowest_tid);
    highest_tid = std::max(highest_tid, other.highest_tid);
    for (const auto& [instruction, more] : other.loads) {
      loads[instruction].hits += more.hits;
      loads[instruction].misses += more.misses;
    }
    for (auto& [key, site] : other.sites) {
      add_site(key, std::move(site));
    }
  }

  access::WaitSum all;
  std::uint32_t lowest_tid = UINT32_MAX;
  std::uint32_t highest_tid = 0;
  std::map<Key, WaitSite> sites;
  std::map<std::pair<std::uint32_t, std::uint64_t>, TimedLoads> loads;  // by pid and instruction

 private:
  bool is_left_out(query::KeyReader& reader, const access::Access& tick) const {
    return !left_out_.empty() &&
           std::ranges::binary_search(left_out_, reader.values(sym_, {&tick, 1}).front());
  }

  void add_timed_load(const access::Access& load) {
    using access::Level;
    const Level level =
        access::level_of(abi::DataSource::unpack(load.data_src), access::SourceDialect::kTimed);
    if (level < Level::kOther) {
      TimedLoads& counts = loads[{load.pid, load.ip}];
      ++(level < Level::kL3 ? counts.hits : counts.misses);
    }
  }

  void add_site(const Key& key, WaitSite site) {
    const auto entry = sites.find(key);
    if (entry == sites.end()) {
      sites.emplace(key, std::move(site));
      return;
    }
    WaitSite& kept = entry->second;
    // A table that grows is to be judged at its full size.
    const auto rank = [](const WaitSite& each) {
      return std::tuple(~each.object.size, each.example.clock, each.example.tid);
    };
    if (rank(site) < rank(kept)) {
      std::swap(kept, site);
    }
    kept.wait.add(site.wait);
    kept.addresses.merge(site.addresses);
  }

  bool counts_loads_;
  std::vector<std::uint64_t> left_out_;
  const query::SortKey& sym_ = query::sort_key("sym");
};

// One instruction may serve several arrays, each in its own way.
std::vector<access::Fetch> fetches_of(const WaitSite& site,
                                      const access::AccessPatterns& patterns) {
  const std::span all = patterns.fetches_of(site.example);
  std::vector<access::Fetch> own;
  std::ranges::copy_if(all, std::back_inserter(own), [&](const access::Fetch& fetch) {
    return fetch.use->address - site.object.start < site.object.size;
  });
  return own.size() >= kFewestFetchesOfObject ? own : std::vector(all.begin(), all.end());
}

Survey make_survey(query::Query& query, SiteCollector found) {
  query::KeyReader reader(query.analysis());
  Survey survey{.all = found.all,
                .is_bound = query.profile().measure(found.all) == access::Measure::kWaitBound,
                .has_many_threads = found.lowest_tid < found.highest_tid,
                .sees_order = !reader.patterns().empty()};
  for (auto& [key, site] : found.sites) {
    site.object_name = reader.names()[std::get<2>(key)].text;
    survey.sites.push_back(std::move(site));
  }
  std::ranges::sort(survey.sites, {}, [](const WaitSite& site) {
    return std::tuple(~site.wait.wait_ns, site.example.clock, site.example.tid);
  });
  survey.sites.resize(std::min(survey.sites.size(), kMostSites));
  for (WaitSite& site : survey.sites) {
    site.code = code_site_of(reader, site.example);
    site.fetches = fetches_of(site, reader.patterns());
    site.fetched = summarize(site.fetches);
    const TimedLoads& loads = found.loads[{site.example.pid, site.example.ip}];
    site.miss_share = ratio_of(loads.misses, loads.hits + loads.misses);
  }
  return survey;
}

}  // namespace

std::uint64_t WaitSite::wait_for(std::initializer_list<access::Cause> causes) const {
  std::uint64_t sum = 0;
  for (const access::Cause cause : causes) {
    sum += wait.causes.at(static_cast<std::size_t>(cause));
  }
  return sum;
}

std::uint64_t WaitSite::miss_ns() const {
  return wait.wait_ns - wait_for({access::Cause::kOtherCore, access::Cause::kPageFault});
}

std::string WaitSite::data_key() const { return code.function + '\n' + object_name; }

bool WaitSite::is_in_large_object() const {
  constexpr std::uint64_t kLargestOfMany = 1 << 20;
  return object.size > kLargestOfMany;
}

std::uint64_t WaitSite::working_set() const {
  return addresses.working_set(is_in_large_object() ? object.size : 0);
}

const types::Type* WaitSite::record() const {
  const types::Type* const type = field.field != nullptr ? field.field->type : nullptr;
  return type != nullptr && type->kind == types::TypeKind::kStruct && type->size != 0 ? type
                                                                                      : nullptr;
}

bool WaitSite::indexes_member() const {
  const types::Path path({record(), field.field->offset}, field.field->width);
  return std::ranges::any_of(path.steps(), [](const types::Path::Step& step) {
    return step.type->kind == types::TypeKind::kArray;
  });
}

// An unrolled loop has a copy of the access for each of several steps, and each copy's stride is
// all of them. The other copies' lines then lie evenly between its own.
std::uint64_t WaitSite::step_in_source() const {
  const std::uint64_t stride = fetched.stride;
  for (std::uint64_t copies = kMostUnrolled; copies > 1; --copies) {
    const auto has_every_copy = [&](const access::Fetch& fetch) {
      for (std::uint64_t copy = 1; copy < copies; ++copy) {
        if (std::ranges::count(fetch.burst->lines, fetch.use->address + stride / copies * copy,
                               &abi::LineUse::address) == 0) {
          return false;
        }
      }
      return true;
    };
    if (stride % copies == 0 &&
        2 * std::ranges::count_if(fetches, has_every_copy) > std::ssize(fetches)) {
      return stride / copies;
    }
  }
  return stride;
}

bool WaitSite::scans_records() const {
  return record() != nullptr && fetched.stride != 0 && fetched.stride % record()->size == 0 &&
         fetched.stride / record()->size <= kMostUnrolled;
}

bool WaitSite::scans_nodes() const {
  return record() != nullptr && object.size != 0 && object.size <= fetched.stride &&
         !indexes_member();
}

bool WaitSite::looks_up_array() const {
  return is_in_large_object() && record() == nullptr && !fetched.feeds_itself() &&
         !fetched.is_binary_search;
}

bool WaitSite::walks_several_columns() const {
  std::set<std::uint64_t> columns;
  for (const access::Fetch& fetch : fetches) {
    if (fetch.use->has(abi::LineUse::kInScan) && fetched.stride != 0) {
      columns.insert(fetch.use->address % fetched.stride);
    }
  }
  return columns.size() >= kFewestColumns;
}

std::string CodeSite::place_phrase() const {
  if (!srcline.empty()) {
    return "at " + srcline;
  }
  // Code with no name is called "in FILE".
  return function.empty() ? "there" : function.starts_with("in ") ? function : "in " + function;
}

CodeSite code_site_of(query::KeyReader& reader, const access::Access& access) {
  const std::uint64_t function = reader.values(query::sort_key("sym"), {&access, 1}).front();
  const auto symbol = static_cast<access::NameId>(function);
  CodeSite site{.function = reader.names()[symbol].text, .symbol = symbol, .address = access.ip};
  std::vector<access::CodePlace> stack;
  reader.resolver().stack(access, stack);
  const access::CodePlace& place = stack.front();
  site.is_runtime = place.module != nullptr && symbols::is_runtime_library(place.module->name());
  const auto address = place.module != nullptr
                           ? place.module->address_of(place.address - place.shift)
                           : std::nullopt;
  if (!address) {
    return site;
  }
  site.address = *address;
  site.language = place.module->language_at(*address);
  if (auto own = place.module->own_frame_at(*address)) {
    site.function = own->function.empty() ? site.function : own->function;
    site.srcline = std::move(own->srcline);
    site.is_own = true;
  }
  return site;
}

void collect_survey(query::Query& query, std::vector<std::uint64_t> left_out,
                    std::function<void(Survey)> then) {
  query.collect(
      {query::Needs::kHistory, /*every_tick=*/true},
      [has_bursts = query.profile().has_bursts(), left_out = std::move(left_out)] {
        return SiteCollector(has_bursts, left_out);
      },
      [&query, then = std::move(then)](SiteCollector found) {
        then(make_survey(query, std::move(found)));
      });
}

}  // namespace memprof::advice
