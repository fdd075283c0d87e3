#include "memprof/query/sort_key.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "memprof/base/error.h"
#include "memprof/base/invariant.h"
#include "memprof/base/text.h"
#include "memprof/query/field_keys.h"
#include "memprof/query/filter.h"

namespace memprof::query {
namespace {

struct KeyWords {
  std::string_view key;
  std::string_view words;
};

// A word that may mean two keys stands with both, the likelier first.
constexpr auto kKeyWords = std::to_array<KeyWords>({
    {"mem", "level cache memory hit"},
    {"op", "access operation direction load store"},
    {"local_weight", "latency weight cycles"},
    {"pattern", "stride chase random sequential"},
    {"used_bytes", "bytes utilization density"},
    {"sym", "function func fn method code name"},
    {"srcline", "line file source srcfile location"},
    {"own_line", "srcfile path"},
    {"object", "data variable var heap allocation alloc array buffer"},
    {"site", "allocation alloc callsite"},
    {"field", "member"},
    {"type", "struct class"},
    {"typeoff", "offset"},
    {"symbol_daddr", "variable var global"},
    {"daddr", "address addr"},
    {"insn", "instruction ip pc asm"},
    {"dso", "library lib binary module executable file"},
    {"dso_daddr", "mapping map segment"},
    {"dcacheline", "cacheline cache_line line"},
    {"phys_daddr", "physical phys"},
    {"data_page_size", "page_size"},
    {"node", "numa"},
    {"tid", "thread task"},
    {"pid", "process"},
    {"comm", "thread process command program"},
    {"cpu", "core processor"},
});

// Of the sort keys called `names`, those that `typed` is an everyday word or a slip for.
std::vector<std::string> keys_meant_by(std::string_view typed, std::span<const std::string> names) {
  std::vector<std::string> known(names.begin(), names.end());
  for (const KeyWords& entry : kKeyWords) {
    for (const std::string_view word : split(entry.words, ' ')) {
      known.emplace_back(word);
    }
  }
  const auto nearest = nearest_name(typed, known);
  if (!nearest) {
    return {};
  }
  std::vector<std::string> keys;
  for (const KeyWords& entry : kKeyWords) {
    if (std::ranges::count(split(entry.words, ' '), *nearest) != 0) {
      keys.emplace_back(entry.key);
    }
  }
  return keys.empty() ? std::vector{*nearest} : keys;
}

using access::Access;
using access::Batch;
using access::Naming;
using access::Resolver;
using enum ValueKind;
using enum Needs;
using enum Topic;

constexpr std::uint64_t kTimeSliceNs = 100'000'000;
constexpr std::uint64_t kBasePage = 4096;

std::uint64_t id_value(std::optional<std::uint32_t> id) { return id.value_or(abi::kAbsent) + 1U; }

template <auto value_of>
void each(KeyReader& reader, Batch batch, Values out) {
  std::ranges::transform(batch, out.begin(),
                         [&](const Access& access) { return value_of(reader, access); });
}

template <access::NameId SourceNames::* part>
void source_part(KeyReader& reader, Batch batch, Values out) {
  std::ranges::transform(reader.sources_of(batch), out.begin(), part);
}

template <auto member>
std::uint64_t field(KeyReader& /*reader*/, const Access& access) {
  return access.*member;
}

template <auto member>
std::uint64_t id_field(KeyReader& /*reader*/, const Access& access) {
  return id_value(access.*member);
}

template <auto method>
void resolved(KeyReader& reader, Batch batch, Values out) {
  (reader.resolver().*method)(batch, out);
}

template <Resolver::CodeName kind>
void code(KeyReader& reader, Batch batch, Values out) {
  reader.resolver().code_names(kind, reader.code_of(batch), out);
}

void binaries(KeyReader& reader, Batch batch, Values out) {
  std::ranges::transform(reader.code_of(batch), out.begin(), &access::FoundCode::dso);
}

template <Naming naming>
void object_names(KeyReader& reader, Batch batch, Values out) {
  std::ranges::transform(batch, out.begin(), [&](const access::Access& access) {
    const access::DataObject object = reader.objects().find(access, naming);
    return naming == Naming::kSite ? object.name : reader.fields().object_name(access, object);
  });
}

void instructions(KeyReader& reader, Batch batch, Values out) {
  code<Resolver::CodeName::kInstruction>(reader, batch, out);
  for (std::size_t index = 0; index < batch.size(); ++index) {
    if (reader.is_just_before_ip(batch[index])) {
      out[index] = reader.just_before(static_cast<access::NameId>(out[index]));
    }
  }
}

void cache_lines(KeyReader& reader, Batch batch, Values out) {
  const std::uint64_t line = perfdata::cache_line_size(reader.features());
  std::ranges::transform(batch, out.begin(),
                         [&](const Access& access) { return access.place() & -line; });
}

std::uint64_t page(KeyReader& /*reader*/, const Access& access) {
  return access.place() & -kBasePage;
}

std::uint64_t address(KeyReader& /*reader*/, const Access& access) { return access.place(); }

std::uint64_t socket(KeyReader& reader, const Access& access) {
  const auto& places = reader.features().cpu_places;
  return access.cpu < places.size() ? id_value(places[access.cpu].socket) : 0;
}

std::uint64_t time_slice(KeyReader& /*reader*/, const Access& access) {
  return access.time == 0 ? 0 : access.time - access.time % kTimeSliceNs + 1;
}

std::uint64_t node(KeyReader& reader, const Access& access) {
  return id_value(reader.pages().node(access));
}

std::uint64_t page_size(KeyReader& reader, const Access& access) {
  return reader.pages().page_size(access).value_or(0);
}

void patterns(KeyReader& reader, Batch batch, Values out) {
  std::ranges::transform(batch, out.begin(), [&](const Access& access) {
    const std::string_view name = pattern_name(reader.patterns().around(access).pattern);
    return name.empty() ? access::kNoName : reader.names().name(std::string(name));
  });
}

// An average would give nearly every sample a row of its own.
std::uint64_t used_bytes(KeyReader& reader, const Access& access) {
  const double mean = reader.patterns().around(access).used_bytes;
  const double step = mean < 12 ? 4 : 8;
  return mean == 0 ? 0 : static_cast<std::uint64_t>(std::max(std::round(mean / step), 1.0) * step);
}

std::uint64_t address_owner(KeyReader& /*reader*/, const Access& access) {
  return access.place() == 0 || access::is_kernel_address(access.addr) ? 0 : id_value(access.pid);
}

constexpr std::string_view kNotReported = "this event does not report it";
constexpr std::string_view kNoAddresses = "the samples have no data addresses";
constexpr std::string_view kNoFetches =
    "it takes the probe backend, and a program whose data outgrows the core's own caches";
constexpr std::string_view kNoThreads = "the samples do not say which thread they are from";

constexpr auto kSortKeys = std::to_array<SortKey>({
    {"mem", "Level", kName, kNothing, source_part<&SourceNames::mem>, kNotReported, kLevel},
    {"op", "Access", kName, kNothing, source_part<&SourceNames::op>, kNotReported},
    {"snoop", "Snoop", kName, kNothing, source_part<&SourceNames::snoop>, kNotReported,
     kMeasurement},
    {"tlb", "TLB", kName, kNothing, source_part<&SourceNames::tlb>, kNotReported, kMeasurement},
    {"locked", "Locked", kName, kNothing, source_part<&SourceNames::locked>, kNotReported,
     kMeasurement},
    {"blocked", "Blocked", kName, kNothing, source_part<&SourceNames::blocked>,
     "no sample says that it was blocked, and only newer Intel cores would", kMeasurement},
    {"region", "Region", kName, kNothing, source_part<&SourceNames::region>,
     "only Intel's cores from Diamond Rapids and Nova Lake on report it, for a miss of L2 (for a "
     "mapping, use dso_daddr)",
     kMeasurement},
    {"local_weight", "Latency", kNumber, kNothing, each<field<&Access::weight>>, kNotReported,
     kMeasurement},
    {"local_ins_lat", "Instruction latency", kNumber, kNothing,
     each<field<&Access::instruction_latency>>, kNotReported, kMeasurement},
    {"pattern", "Pattern", kName, kHistory, patterns, kNoFetches},
    {"used_bytes", "Bytes used", kNumber, kHistory, each<used_bytes>, kNoFetches},

    {"sym", "Function", kName, kHistory, code<Resolver::CodeName::kFunction>, "", kFunction},
    {"insn", "Instruction", kName, kHistory, instructions, "", kInstruction},
    {"srcline", "Source line", kName, kHistory, code<Resolver::CodeName::kSourceLine>, ""},
    {"own_line", "Own line", kName, kHistory, code<Resolver::CodeName::kOwnLine>, ""},
    {"dso", "Binary", kName, kHistory, binaries, ""},

    {"object", "Object", kName, kHistory, object_names<Naming::kObject>, kNoAddresses, kObject},
    {"site", "Site", kName, kHistory, object_names<Naming::kSite>, kNoAddresses, kObject},
    {"field", "Field", kName, kHistory, field_names, kNoTypes, kType},
    {"type", "Type", kName, kHistory, type_names, kNoTypes, kType},
    {"typeoff", "Type and offset", kName, kHistory, type_offsets, kNoTypes, kType},
    {"symbol_daddr", "Variable", kName, kHistory, resolved<&Resolver::variables>, kNoAddresses,
     kDataPlace},
    {"dso_daddr", "Mapping", kName, kHistory, resolved<&Resolver::data_dsos>, kNoAddresses,
     kDataPlace},
    {"daddr", "Address", kVirtualAddress, kNothing, each<address>, kNoAddresses, kDataPlace},
    {"dcacheline", "Cache line", kVirtualAddress, kNothing, cache_lines, kNoAddresses, kDataPlace},
    {"page", "Page", kVirtualAddress, kNothing, each<page>, kNoAddresses, kDataPlace},
    {"phys_daddr", "Physical address", kAddress, kNothing, each<field<&Access::phys_addr>>,
     "it takes a hardware backend and 'record --phys-data'"},
    {"data_page_size", "Page size", kSize, kHistory, each<page_size>,
     "the samples do not have it (a hardware backend takes --data-page-size), and the recorder "
     "could not look it up, as in a very short run",
     kPage},
    {"node", "Node", kId, kHistory, each<node>,
     "the samples have no physical address (record --phys-data) or the file no memory map, and "
     "the recorder looked up no sampled page",
     kPage},

    {"comm", "Thread", kName, kHistory, resolved<&Resolver::thread_names>,
     "the recording names none of the sampled threads"},
    {"pid", "PID", kId, kNothing, each<id_field<&Access::pid>>, kNoThreads, kTaskId},
    {"tid", "TID", kId, kNothing, each<id_field<&Access::tid>>, kNoThreads, kTaskId},
    {"cpu", "CPU", kId, kNothing, each<id_field<&Access::cpu>>,
     "the samples do not say (perf record --sample-cpu)"},
    {"socket", "Socket", kId, kNothing, each<socket>,
     "the samples have no CPU (perf record --sample-cpu), or the file no topology"},
    {"time", "Time", kTime, kNothing, each<time_slice>, "the samples have no time"},
});

constexpr SortKey kAddressOwner{"pid", "PID", kId, kNothing, each<address_owner>, "", kTaskId};
constexpr SortKey kLineOwner{
    "own_line", "Own line", kName, kHistory, code<Resolver::CodeName::kOwnLine>, ""};
constexpr SortKey kObjectWithSite{
    "object",     "Object", kName, kHistory, object_names<Naming::kObjectAndSite>,
    kNoAddresses, kObject};

// As perf writes them: "4K", "2M".
std::string page_size_text(std::uint64_t bytes) {
  std::string_view units = "BKMG";
  for (; bytes % 1024 == 0 && units.size() > 1; bytes /= 1024) {
    units.remove_prefix(1);
  }
  return fmt::format("{}{}", bytes, units.front());
}

}  // namespace

table::Column SortKey::column() const {
  const table::Fit fit = kind != kName       ? table::Fit::kWhole
                         : needs == kNothing ? table::Fit::kName
                                             : table::Fit::kSymbol;
  return {std::string(name), std::string(title), fit,
          needs_address()  ? "no address"
          : topic == kType ? "unknown"
                           : "N/A"};
}

table::Cell SortKey::cell(std::uint64_t value, const access::NamePool& names) const {
  if (value == 0) {
    return {};
  }
  switch (kind) {
    case kName: {
      const access::Name& found = names[static_cast<access::NameId>(value)];
      return found.is_hint ? table::Cell(table::Unnamed{found.text}) : found.text;
    }
    case kId:
      return fmt::to_string(value - 1);
    case kNumber:
      return fmt::to_string(value);
    case kSize:
      return page_size_text(value);
    case kTime:
      return fmt::format("{}.{:06}", (value - 1) / 1'000'000'000,
                         (value - 1) % 1'000'000'000 / 1000);
    case kAddress:
    case kVirtualAddress:
      break;
  }
  return table::Hex{value};
}

std::uint64_t SortKey::parse(std::string_view text) const {
  invariant(kind != kName);
  std::optional<std::uint64_t> value = parse_unsigned(text);
  if (kind == kSize && !value) {
    for (std::uint64_t bytes = 1; bytes != 0; bytes *= 2) {
      value = to_lower(page_size_text(bytes)) == to_lower(text) ? bytes : value;
    }
  } else if (kind == kTime) {
    value = parse_seconds(text);
  } else if (kind == kId && value >= abi::kAbsent) {
    value.reset();
  }
  if (!value) {
    throw UsageError(fmt::format("{} cannot be '{}'", name, text),
                     fmt::format("give it as 'memprof report --sort={}' shows it", name));
  }
  if (kind == kTime) {
    return *value - *value % kTimeSliceNs + 1;
  }
  return kind == kId ? *value + 1 : *value;
}

std::span<const SortKey> all_sort_keys() { return kSortKeys; }

const SortKey& sort_key(std::string_view typed) {
  const std::string name = to_lower(typed) == "symbol" ? "sym" : to_lower(typed);
  if (const auto* const key = std::ranges::find(kSortKeys, name, &SortKey::name);
      key != kSortKeys.end()) {
    return *key;
  }
  std::vector<std::string> names;
  std::ranges::transform(kSortKeys, std::back_inserter(names),
                         [](const SortKey& key) { return std::string(key.name); });
  const std::vector<std::string> meant = keys_meant_by(name, names);
  throw UsageError(
      fmt::format("there is no sort key '{}'", typed),
      fmt::format(
          "{}the keys are {}",
          meant.empty() ? "" : fmt::format("did you mean '{}'? ", fmt::join(meant, "' or '")),
          fmt::join(names, ", ")));
}

SortKeys parse_sort_keys(std::string_view list) {
  SortKeys keys;
  for (const std::string_view name : split(list, ',')) {
    const SortKey* const key = &sort_key(name);
    if (std::ranges::find(keys, key) == keys.end()) {
      keys.push_back(key);
    }
  }
  if (keys.empty()) {
    throw UsageError("--sort names no key", "give some, such as --sort=mem,sym");
  }
  return keys;
}

const SortKey& address_owner_key() { return kAddressOwner; }

const SortKey& line_owner_key() { return kLineOwner; }

const SortKey& object_with_site_key() { return kObjectWithSite; }

}  // namespace memprof::query
