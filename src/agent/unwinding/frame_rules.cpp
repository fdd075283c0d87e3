#include "unwinding/frame_rules.h"

#include <optional>

#include "loader/loaded_objects.h"
#include "unwinding/debug_frames.h"

namespace memprof::agent {
namespace {

// Each page of the cache costs two faults, which a brief process would notice. So it starts small.
constexpr std::size_t kFirstSets = 128;
constinit std::atomic<std::size_t> rules_learnt = 0;

// Nothing if another answer may be right later.
std::optional<unwind::FrameRule> read_rule(std::uintptr_t address, unwind::TableReader reader) {
  const LoadedTables object = tables_at(address);
  if (object.start == 0) {
    return std::nullopt;  // a library may yet be loaded where this generated code is
  }
  const unwind::FrameSection section{reader};
  const unwind::FrameEntry entry =
      object.eh_frame_hdr != 0 ? unwind::search_header(section, object.eh_frame_hdr, address)
                               : unwind::FrameEntry{};
  if (entry.covers(address)) {
    return unwind::read_frame_rule(section, kOwnRegisters, entry, address);
  }
  if (object.start == _r_debug.r_ldbase &&
      address - object.bias - pointer_to<Elf64_Ehdr>(object.start)->e_entry <
          unwind::kEntryCodeBytes) {
    return unwind::FrameRule{.kind = unwind::FrameRule::kOutermost};
  }
  return rule_from_debug_frame(object, address);
}

}  // namespace

constinit std::atomic<std::uint64_t> code_epoch = kHashMultiplier;
alignas(64) constinit std::array<FrameRules::RuleSet, FrameRules::kSets> FrameRules::sets{};
constinit std::atomic<std::size_t> FrameRules::set_mask = kFirstSets - 1;

void forget_frame_rules() { code_epoch.fetch_add(kHashMultiplier); }

unwind::TableReader plain_table_reader() {
  return {[](const void* /*context*/, std::uint64_t address, void* to, std::size_t bytes) {
    __builtin_memcpy(to, pointer_to<const void>(address), bytes);
    return true;
  }};
}

unwind::FrameRule FrameRules::learn(std::uintptr_t address, unwind::TableReader reader) const {
  const std::optional<unwind::FrameRule> rule = read_rule(address, reader);
  if (!rule) {
    return {};
  }
  if (++rules_learnt == 4 * kFirstSets) {
    set_mask = kSets - 1;
  }
  RuleSet& set = set_of(address);
  const auto word = std::bit_cast<std::uint64_t>(*rule);
  set[1].check.store(set[0].check.load(kRelaxed), kRelaxed);
  set[1].word.store(set[0].word.load(kRelaxed), kRelaxed);
  set[0].check.store((address ^ epoch_) + word * kHashMultiplier, kRelaxed);
  set[0].word.store(word, kRelaxed);
  return *rule;
}

}  // namespace memprof::agent
