#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "caveats.h"
#include "memprof/base/error.h"
#include "memprof/base/text.h"

namespace memprof::diff {
namespace {

// One thing about what was sampled.
struct Aspect {
  std::string value;
  std::string_view option;  // of `record`, which sets it
  std::string shown = value;
  std::string in_full = shown;  // for when two that differ are shown alike
};

std::string joined(const std::set<std::string>& parts) {
  return fmt::to_string(fmt::join(parts, " and "));
}

// For the other backends, the config word holds settings and not the choice of an event.
bool chooses_event_by_config(const access::EventTraits& event) {
  return !event.is_trace && !event.is_tick && !event.in_bursts;
}

std::vector<Aspect> aspects_of(const access::Profile& profile) {
  const auto& settings = profile.recording().settings();
  std::set<std::string> backends;
  std::set<std::string> types;
  std::set<std::string> thresholds;
  std::set<std::string> modes;
  std::set<std::string> configs;
  std::set<std::string> names;
  std::set<std::string> names_in_full;
  for (std::size_t index = 0; index < profile.events().size(); ++index) {
    const access::EventTraits& event = profile.events()[index];
    const abi::EventAttr& attr = profile.recording().events()[index].attr;
    // Ticks beside other samples change nothing of what those are.
    if (!event.reported || (event.is_tick && profile.has_levels())) {
      continue;
    }
    backends.insert(event.backend.empty() ? "no memory events"
                                          : "the " + event.backend + " backend");
    types.emplace(abi::accesses_text(settings ? settings->types
                                              : event.direction.value_or(abi::AccessTypes::kBoth)));
    if (event.ldlat_cycles) {
      thresholds.insert("loads slower than " + counted(*event.ldlat_cycles, "cycle"));
    }
    modes.insert(attr.exclude_kernel ? "user code"
                 : attr.exclude_user ? "kernel code"
                                     : "user and kernel code");
    if (chooses_event_by_config(event)) {
      configs.insert(fmt::format("{}:{:#x}", std::min(attr.type, abi::kTypeRaw), attr.config));
      names.insert(event.name);
      names_in_full.insert(fmt::format("{} with config {:#x}", event.name, attr.config));
    }
  }
  std::vector<Aspect> aspects{{joined(backends), "--backend"},
                              {joined(types), "-t"},
                              {thresholds.empty() ? "any latency" : joined(thresholds), "--ldlat"},
                              {joined(modes), "--all-user or --all-kernel"},
                              {joined(configs), "-e", joined(names), joined(names_in_full)}};
  if (settings) {
    const bool whole_cpus = settings->target == "all CPUs" || settings->target.starts_with("CPU ");
    aspects.push_back({whole_cpus ? "whole CPUs" : "chosen processes", "-a or -C"});
  }
  return aspects;
}

}  // namespace

void require_comparable(const access::Profile& before, const access::Profile& after,
                        const std::array<std::string, 2>& names) {
  const std::vector<Aspect> old_aspects = aspects_of(before);
  const std::vector<Aspect> new_aspects = aspects_of(after);
  std::vector<std::string> differences;
  std::vector<std::string_view> options;
  for (std::size_t index = 0; index < std::min(old_aspects.size(), new_aspects.size()); ++index) {
    const Aspect& old_aspect = old_aspects[index];
    const Aspect& new_aspect = new_aspects[index];
    // Another backend has other events and thresholds, which goes without saying.
    const bool follows =
        !options.empty() && (old_aspect.option == "-e" || options[0] == "--backend");
    if (old_aspect.value != new_aspect.value && !follows) {
      const auto words = old_aspect.shown != new_aspect.shown ? &Aspect::shown : &Aspect::in_full;
      differences.push_back(fmt::format("{} against {}", old_aspect.*words, new_aspect.*words));
      options.push_back(old_aspect.option);
    }
  }
  if (!differences.empty()) {
    throw Error(fmt::format("{} and {} sampled different things: {}", names[0], names[1],
                            fmt::join(differences, "; ")),
                fmt::format("record both with the same {}", fmt::join(options, " and ")));
  }
}

}  // namespace memprof::diff
