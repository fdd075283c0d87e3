#include "stacks/code_locations.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <tuple>
#include <utility>

namespace memprof::views {
namespace {

using access::CodePlace;

// The places that lie in one binary as it was loaded at one address.
struct LoadedCode {
  table::BinaryMapping mapping;
  std::vector<std::uint32_t> places;
  bool is_program = false;
};

// By path and shift. mprotect may have cut a binary's code into several mappings.
using CodeExtents = std::map<std::pair<std::string_view, std::uint64_t>, timeline::Range>;

CodeExtents code_extents(const timeline::Timeline& timeline) {
  CodeExtents extents;
  for (const timeline::Mapping& mapping : timeline.mappings()) {
    if (mapping.executable && !timeline.is_in_kernel(mapping)) {
      const auto key = CodeExtents::key_type(timeline.files()[mapping.file].path,
                                             mapping.start - mapping.file_offset);
      extents.try_emplace(key, timeline::Range::inverted())
          .first->second.widen_to({mapping.start, mapping.end - 1});
    }
  }
  return extents;
}

// `first` and `last` are the lowest and the highest of its places.
table::BinaryMapping mapping_of(const CodePlace& first, const CodePlace& last,
                                const CodeExtents& extents, const access::NamePool& names) {
  access::Module& module = *first.module;
  if (const auto found = extents.find({module.path(), first.shift}); found != extents.end()) {
    const auto [start, last_byte] = found->second;
    return {module.path(), module.build_id(), start, last_byte + 1, start - first.shift};
  }
  // The kernel and JIT code have no file. Nor do a kernel's modules share its build id.
  const std::string& name = names[first.dso].text;
  return {name, name == module.path() ? module.build_id() : "", first.address, last.address + 1};
}

std::vector<LoadedCode> group_by_mapping(Analysis& analysis, std::span<const CodePlace> places) {
  // A file's module has the same index in every run. That of JIT code has a path of its own.
  using Key = std::tuple<std::string_view, std::uint32_t, std::uint64_t, std::string_view>;
  const access::NamePool& names = analysis.names();
  std::map<Key, std::vector<std::uint32_t>> groups;
  for (std::uint32_t index = 0; index < places.size(); ++index) {
    const CodePlace& place = places[index];
    const std::string_view dso = names[place.dso].text;
    groups[place.module != nullptr
               ? Key(place.module->path(), place.module->index(), place.shift, dso)
               : Key({}, 0, 0, dso)]
        .push_back(index);
  }
  const CodeExtents extents = code_extents(analysis.profile().timeline());
  std::vector<LoadedCode> loaded;
  for (auto& [key, members] : groups) {
    std::ranges::sort(members, {}, [&](std::uint32_t index) { return places[index].address; });
    LoadedCode& code = loaded.emplace_back(LoadedCode{.places = std::move(members)});
    if (const CodePlace& first = places[code.places.front()]; first.module != nullptr) {
      code.mapping = mapping_of(first, places[code.places.back()], extents, names);
      code.is_program = code.mapping.path.starts_with('/') &&
                        names[first.dso].text.find(".so") == std::string::npos;
    }
  }
  std::ranges::stable_sort(loaded, std::greater(), [](const LoadedCode& code) {
    return std::pair(code.is_program, code.places.size());
  });
  return loaded;
}

void name_location(const CodePlace& place, const access::NamePool& names,
                   table::CodeLocation& location) {
  access::NameId function = access::kNoName;
  if (place.module != nullptr) {
    function = place.module->function(place.address - place.shift);
    for (symbols::SourceFrame& frame : place.module->source_frames(place.address - place.shift)) {
      location.lines.push_back({std::move(frame.function), std::move(frame.file), frame.line});
    }
  }
  location.lines.resize(std::max<std::size_t>(location.lines.size(), 1));
  // The outermost function has the name that the key `sym` gives it, so that totals agree.
  const std::string& outermost = location.lines.back().function =
      names[function != access::kNoName ? function : place.hint].text;
  for (table::SourceLine& line : location.lines) {
    if (line.function.empty()) {
      line.function = "inlined in " + outermost;
    }
  }
  location.is_nameless = function == access::kNoName && location.lines.front().file.empty();
}

}  // namespace

CodeLocations locate_code(Analysis& analysis, std::span<const CodePlace> places) {
  std::vector<LoadedCode> loaded = group_by_mapping(analysis, places);
  CodeLocations result{.location_of_place = std::vector<std::uint32_t>(places.size())};
  for (LoadedCode& code : loaded) {
    std::optional<std::uint32_t> mapping;
    if (!code.mapping.path.empty()) {
      mapping = static_cast<std::uint32_t>(result.mappings.size());
      result.mappings.push_back(std::move(code.mapping));
    }
    for (const std::uint32_t place : code.places) {
      result.location_of_place[place] = static_cast<std::uint32_t>(result.locations.size());
      result.locations.push_back({mapping, places[place].address});
    }
  }
  // A binary's debug info serves one thread at a time.
  parallel_for(loaded.size(), analysis.workers(), [&](unsigned /*worker*/, std::size_t index) {
    for (const std::uint32_t place : loaded[index].places) {
      name_location(places[place], analysis.names(),
                    result.locations[result.location_of_place[place]]);
    }
  });
  return result;
}

}  // namespace memprof::views
