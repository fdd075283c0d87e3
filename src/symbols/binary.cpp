#include "memprof/symbols/binary.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "elf/elf_symbols.h"
#include "memprof/base/invariant.h"
#include "memprof/base/text.h"
#include "memprof/symbols/debug_info.h"
#include "memprof/symbols/die.h"

namespace memprof::symbols {
namespace {

constexpr int kDeepestNesting = 64;
constexpr int kMostParameters = 16;

// Without typedefs and qualifiers. Nothing for void.
std::optional<Die> peeled_type_of(const Die& die) {
  const std::optional<Die> type = die.type();
  Dwarf_Die peeled;
  return type && dwarf_peel_type(type->raw(), &peeled) == 0 ? std::optional(Die(peeled))
                                                            : std::nullopt;
}

Signature::Result result_of(const Die& function) {
  const std::optional<Die> type = peeled_type_of(function);
  if (!type) {
    return Signature::Result::kNotStated;
  }
  if (type->tag() != DW_TAG_pointer_type) {
    return Signature::Result::kOther;
  }
  const std::optional<Die> target = peeled_type_of(*type);
  if (!target) {
    return Signature::Result::kVoidPointer;
  }
  return target->tag() == DW_TAG_base_type && dwarf_bytesize(target->raw()) == 1
             ? Signature::Result::kBytePointer
             : Signature::Result::kTypedPointer;
}

bool is_size_parameter(const Die& parameter) {
  const std::optional<Die> peeled = peeled_type_of(parameter);
  if (!peeled || peeled->tag() != DW_TAG_base_type) {
    return false;
  }
  constexpr auto kWords = std::to_array<std::string_view>({"size", "sz", "len", "byte"});
  const std::string name = to_lower(parameter.name());
  std::optional<Die> spelled = parameter.type();
  for (int step = 0; step < kDeepestNesting && spelled; ++step, spelled = spelled->type()) {
    if (to_lower(spelled->name()).find("size") != std::string::npos) {
      return true;
    }
  }
  return name == "n" || std::ranges::any_of(kWords, [&](std::string_view word) {
           return name.find(word) != std::string::npos;
         });
}

bool has_size_parameter(const Die& function) {
  // An instance lists only the parameters that were not optimised away.
  const Die origin = function.reference(DW_AT_abstract_origin).value_or(function);
  Dwarf_Die child;
  bool more = dwarf_child(origin.raw(), &child) == 0;
  for (int seen = 0; more && seen < kMostParameters; ++seen) {
    if (dwarf_tag(&child) == DW_TAG_formal_parameter && is_size_parameter(Die(child))) {
      return true;
    }
    more = dwarf_siblingof(&child, &child) == 0;
  }
  return false;
}

}  // namespace

Binary::Binary(BinaryFiles files)
    : files_(std::move(files)), tables_(read_elf_symbols(*files_, symbols_fault_)) {
  files_->image.release_descriptor();
  if (files_->debug) {
    files_->debug->release_descriptor();
  }
  if (files_->supplement) {
    files_->supplement->release_descriptor();
  }
}

Binary::Binary(SymbolTables tables) : tables_(std::move(tables)) {}

Binary::~Binary() = default;

std::optional<AddressRange> Binary::function_bounds(std::uint64_t address) const {
  return files_ ? frames().find(address) : std::nullopt;
}

const FrameTable& Binary::frames() const {
  std::call_once(frames_read_, [&] {
    frames_.emplace(files_->image, files_->debug ? &*files_->debug : nullptr);
  });
  return *frames_;
}

std::pair<std::unique_lock<std::mutex>, DebugInfo&> Binary::lock_debug_info() const {
  invariant(files_.has_value());
  std::unique_lock lock(debug_mutex_);
  if (!debug_info_) {
    debug_info_ = std::make_unique<DebugInfo>(*files_);
  }
  return {std::move(lock), *debug_info_};
}

std::vector<DebugFault> Binary::debug_faults() const {
  std::vector<DebugFault> faults;
  for (const auto& fault : {symbols_fault_, files_ ? files_->debug_fault : std::nullopt}) {
    if (fault) {
      faults.push_back(*fault);
    }
  }
  const std::scoped_lock lock(debug_mutex_);
  if (debug_info_) {
    faults.insert(faults.end(), debug_info_->faults().begin(), debug_info_->faults().end());
  }
  return faults;
}

const std::vector<SourceFrame>& Binary::source_frames(std::uint64_t address) const {
  static const std::vector<SourceFrame> none;
  if (!files_) {
    return none;
  }
  const auto [lock, debug_info] = lock_debug_info();
  const auto [entry, is_new] = source_by_address_.try_emplace(address);
  if (is_new) {
    entry->second = debug_info.frames_at(address);
  }
  return entry->second;
}

Language Binary::language_at(std::uint64_t address) const {
  if (!files_) {
    return Language::kOther;
  }
  const auto [lock, debug_info] = lock_debug_info();
  if (const UnitIndex* const unit = debug_info.unit_at(address)) {
    // Link-time optimisation mixes languages in a unit, and refers to the unit of each function.
    const Die function = unit->function_at(address).value_or(unit->top());
    for (const Die& entry :
         {function.reference(DW_AT_abstract_origin).value_or(function), unit->top()}) {
      if (const Language language = language_of(entry); language != Language::kOther) {
        return language;
      }
    }
  }
  const auto symbol = functions().find(address);
  const Language language = symbol ? language_of_symbol(symbol->name) : Language::kOther;
  const bool is_go = files_->image.section(".go.buildinfo") != nullptr;
  return language == Language::kOther && is_go ? Language::kGo : language;
}

std::vector<Signature> Binary::signatures(std::uint64_t address) const {
  const auto [lock, debug_info] = lock_debug_info();
  std::vector<Signature> signatures;
  if (const UnitIndex* const unit = debug_info.unit_at(address)) {
    for (const Die& function : unit->inline_chain_at(address)) {
      signatures.push_back({result_of(function), has_size_parameter(function)});
    }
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
