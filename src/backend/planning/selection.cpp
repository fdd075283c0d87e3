#include "planning/selection.h"

#include <bit>
#include <utility>

#include <fmt/core.h>

#include "causes.h"

namespace memprof::backend {
namespace {

constexpr std::string_view kLoadAlias = "mem-loads";
constexpr std::string_view kStoreAlias = "mem-stores";

// The terms are ours or the driver's, so a failure is no fault of the request.
pmu::Encoding encode_own(const pmu::Pmu& pmu, std::string_view terms) {
  try {
    return pmu::encode(pmu, terms);
  } catch (const Error& error) {
    throw Refused(
        {fmt::format("sysfs does not say how to encode {}/{}/: {}", pmu.name, terms, error.what()),
         "if this is a copy of a machine, copy the PMU's format and events folders whole"});
  }
}

}  // namespace

// The terms that backends read are single runs of bits.
std::uint64_t Selection::term(std::string_view term_name) const {
  const auto format = pmu->formats.find(term_name);
  if (format == pmu->formats.end()) {
    return 0;
  }
  const auto [word, mask] = format->second;
  return (encoding.config.at(word) & mask) >> std::countr_zero(mask);
}

void Selection::set_term(std::string_view term_name, std::uint64_t value) {
  if (const auto format = pmu->formats.find(term_name); format != pmu->formats.end()) {
    std::uint64_t& word = encoding.config.at(format->second.word);
    word = (word & ~format->second.mask) | format->second.spread(value);
  }
}

bool Selection::is_alias(std::string_view alias) const {
  return pmu->find_alias(alias) != nullptr &&
         encode_own(*pmu, alias).config[0] == encoding.config[0];
}

Selection select_event(const pmu::Pmu& pmu, std::string_view terms, std::string description) {
  return {.name = fmt::format("{}/{}/", pmu.name, terms),
          .pmu = &pmu,
          .encoding = encode_own(pmu, terms),
          .description = std::move(description)};
}

bool lists_memory_events(const pmu::Pmu& pmu) {
  return pmu.find_alias(kLoadAlias) != nullptr || pmu.find_alias(kStoreAlias) != nullptr;
}

std::vector<Selection> listed_memory_events(const std::vector<const pmu::Pmu*>& pmus,
                                            abi::AccessTypes types) {
  std::vector<Selection> events;
  for (const pmu::Pmu* pmu : pmus) {
    if (includes(types, abi::AccessTypes::kLoads) && pmu->find_alias(kLoadAlias) != nullptr) {
      events.push_back(select_event(*pmu, kLoadAlias, "Loads, with address, latency and level"));
    }
    if (includes(types, abi::AccessTypes::kStores) && pmu->find_alias(kStoreAlias) != nullptr) {
      events.push_back(select_event(*pmu, kStoreAlias, "Stores, with address and level"));
    }
  }
  return events;
}

std::optional<abi::AccessTypes> listed_direction(const Selection& event) {
  if (event.is_alias(kLoadAlias)) {
    return abi::AccessTypes::kLoads;
  }
  return event.is_alias(kStoreAlias) ? std::optional(abi::AccessTypes::kStores) : std::nullopt;
}

}  // namespace memprof::backend
