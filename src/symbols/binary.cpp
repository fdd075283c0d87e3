#include "memprof/symbols/binary.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "dwarf/signature.h"
#include "elf/elf_symbols.h"
#include "memprof/base/invariant.h"
#include "memprof/symbols/debug_info.h"
#include "memprof/symbols/frame_table.h"

namespace memprof::symbols {

struct Binary::OnDemand {
  std::once_flag frames_read;
  std::optional<FrameTable> frames;

  std::mutex debug_mutex;  // libdw handles are not thread-safe
  std::optional<DebugInfo> debug_info;
  std::unordered_map<std::uint64_t, std::vector<SourceFrame>> source_by_address;
};

Binary::Binary(BinaryFiles files)
    : files_(std::move(files)),
      tables_(read_elf_symbols(*files_)),
      on_demand_(std::make_unique<OnDemand>()) {
  files_->image.release_descriptor();
  if (files_->debug) {
    files_->debug->release_descriptor();
  }
  if (files_->supplement) {
    files_->supplement->release_descriptor();
  }
}

Binary::Binary(SymbolTables tables)
    : tables_(std::move(tables)), on_demand_(std::make_unique<OnDemand>()) {}

Binary::~Binary() = default;

std::optional<AddressRange> Binary::function_bounds(std::uint64_t address) const {
  if (!files_) {
    return std::nullopt;
  }
  std::call_once(on_demand_->frames_read, [&] { on_demand_->frames.emplace(files_->image); });
  return on_demand_->frames->find(address);
}

std::pair<std::unique_lock<std::mutex>, DebugInfo&> Binary::lock_debug_info() const {
  invariant(files_.has_value());
  std::unique_lock lock(on_demand_->debug_mutex);
  if (!on_demand_->debug_info) {
    on_demand_->debug_info.emplace(*files_);
  }
  return {std::move(lock), *on_demand_->debug_info};
}

const std::vector<SourceFrame>& Binary::source_frames(std::uint64_t address) const {
  static const std::vector<SourceFrame> none;
  if (!files_) {
    return none;
  }
  const auto [lock, debug_info] = lock_debug_info();
  const auto [entry, is_new] = on_demand_->source_by_address.try_emplace(address);
  if (const UnitIndex* const unit = is_new ? debug_info.unit_at(address) : nullptr) {
    entry->second = unit->frames_at(address);
  }
  return entry->second;
}

std::vector<Signature> Binary::signatures(std::uint64_t address) const {
  const auto [lock, debug_info] = lock_debug_info();
  std::vector<Signature> signatures;
  if (const UnitIndex* const unit = debug_info.unit_at(address)) {
    std::ranges::transform(unit->inline_chain_at(address), std::back_inserter(signatures),
                           signature_of);
  }
  return signatures;
}

std::optional<VariableDefinition> Binary::definition(StaticPlace place) const {
  const auto [lock, debug_info] = lock_debug_info();
  const std::optional<Die> variable = debug_info.variable_at(place);
  if (!variable) {
    return std::nullopt;
  }
  const std::optional<Die> scope = debug_info.scope_of(*variable);
  int line = 0;
  dwarf_decl_line(variable->raw(), &line);
  return VariableDefinition{
      .name = std::string(variable->name()),
      .function = std::string(scope && scope->tag() == DW_TAG_subprogram ? scope->name() : ""),
      .file = std::string(variable->declaring_file()),
      .line = static_cast<std::uint32_t>(line)};
}

}  // namespace memprof::symbols
