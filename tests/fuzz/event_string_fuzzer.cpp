// The input is a value of -e. It is parsed, and then resolved on a simulated machine.
// Any exception but Error is a finding.

#include <array>
#include <string_view>
#include <vector>

#include "machines/machines.h"
#include "memprof/base/error.h"
#include "memprof/pmu/event.h"
#include "require.h"

namespace memprof::fuzz {
namespace {

struct SimulatedMachine {
  explicit SimulatedMachine(std::string_view name) : tree(name), catalog(tree.paths()) {}

  test::MachineTree tree;
  pmu::Catalog catalog;
};

void resolve(const pmu::Catalog& catalog, const pmu::EventSpec& spec) {
  try {
    const std::vector<pmu::ResolvedEvent> events = pmu::resolve_event(catalog, spec);
    require(!events.empty(), "what resolves is at least one event");
    for (const pmu::ResolvedEvent& event : events) {
      abi::EventAttr attr;
      event.encoding.apply_to(attr);
      event.modifiers.apply_to(attr);
      require(!event.name.empty(), "an event has a name");
    }
  } catch (const Error& error) {
    require(!error.remedy().empty(), "an error has a remedy");
  }
}

std::vector<pmu::EventSpec> parse(std::string_view text) {
  std::vector<pmu::EventSpec> specs;
  try {
    for (const pmu::SpecGroup& group : pmu::parse_event_list(text)) {
      require(!group.empty(), "a group has a leader");
      specs.insert(specs.end(), group.begin(), group.end());
    }
    require(!specs.empty(), "what parses is at least one event");
  } catch (const UsageError& error) {
    require(!error.remedy().empty(), "an error has a remedy");
  }
  return specs;
}

void check_event_list(std::string_view text) {
  static const std::array machines{SimulatedMachine("alder-lake"), SimulatedMachine("zen4"),
                                   SimulatedMachine("two-spe"), SimulatedMachine("soc/imx8mm")};
  const std::vector<pmu::EventSpec> specs = parse(text);
  // An unknown name is compared with every known one, which is slow, so one event on one machine.
  if (!specs.empty()) {
    resolve(machines.at(text.size() % machines.size()).catalog, specs.back());
  }
}

}  // namespace
}  // namespace memprof::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  memprof::fuzz::check_event_list({reinterpret_cast<const char*>(data), size});
  return 0;
}
