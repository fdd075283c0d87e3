#include "memprof/symbols/binary.h"

#include <mutex>
#include <unordered_map>
#include <utility>

#include "declarations.h"
#include "elf_symbols.h"
#include "memprof/symbols/debug_info.h"
#include "source_lines.h"

namespace memprof::symbols {

struct Binary::OnDemand {
  std::once_flag frames_read;
  std::optional<FrameTable> frames;

  std::mutex source_mutex;  // libdw handles are not thread-safe
  std::optional<SourceLines> source_lines;
  std::unordered_map<std::uint64_t, std::vector<SourceFrame>> source_by_address;
  std::optional<VariableDefinitions> definitions;

  SourceLines& lines(const BinaryFiles& files) {
    return source_lines ? *source_lines : source_lines.emplace(files);
  }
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

std::optional<FunctionBounds> Binary::function_bounds(std::uint64_t address) const {
  if (!files_) {
    return std::nullopt;
  }
  std::call_once(on_demand_->frames_read, [&] { on_demand_->frames.emplace(files_->image); });
  return on_demand_->frames->find(address);
}

std::vector<Signature> Binary::signatures(std::uint64_t address) const {
  const std::scoped_lock lock(on_demand_->source_mutex);
  std::vector<Signature> signatures;
  if (files_) {
    for (const Die& scope : on_demand_->lines(*files_).scopes_at(address)) {
      signatures.push_back(signature_of(scope));
    }
  }
  return signatures;
}

std::optional<VariableDefinition> Binary::definition(const VariableQuery& query) const {
  const std::scoped_lock lock(on_demand_->source_mutex);
  if (!on_demand_->definitions) {
    on_demand_->definitions.emplace(files_ ? on_demand_->lines(*files_).dwarf() : nullptr);
  }
  return on_demand_->definitions->find(query);
}

const std::vector<SourceFrame>& Binary::source_frames(std::uint64_t address) const {
  const std::scoped_lock lock(on_demand_->source_mutex);
  const auto [entry, is_new] = on_demand_->source_by_address.try_emplace(address);
  if (is_new && files_) {
    entry->second = on_demand_->lines(*files_).frames_at(address);
  }
  return entry->second;
}

DebugInfo Binary::debug_info() const {
  std::unique_lock lock(on_demand_->source_mutex);
  return {std::move(lock), files_ ? &on_demand_->lines(*files_) : nullptr};
}

}  // namespace memprof::symbols
