#include "program.h"

#include "memprof/types/path.h"

namespace memprof::types {
namespace {

// About 200 MB. Past it, functions are read again when they are needed again.
constexpr std::size_t kMostFunctionEntriesKept = 3'000'000;

// Virtual tables, type descriptions and guards are in no unit, so a search would read them all.
bool is_made_by_compiler(std::string_view symbol) {
  return symbol.starts_with("_ZT") || symbol.starts_with("_ZG") || symbol.starts_with("CSWTCH.");
}

}  // namespace

const UnitIndex* DebugProgram::unit_at(std::optional<std::uint64_t> code_address) {
  return code_address ? debug_info_.unit_at(*code_address) : nullptr;
}

std::optional<Die> DebugProgram::function_entry_at(std::uint64_t address) {
  const UnitIndex* const unit = unit_at(address);
  return unit != nullptr ? unit->function_at(address) : std::nullopt;
}

std::string_view DebugProgram::symbol_at(std::uint64_t address) const {
  const auto symbol = binary_.functions().find(address);
  return symbol ? symbol->name : "";
}

std::vector<Die> DebugProgram::inline_chain_at(std::uint64_t address) {
  const UnitIndex* const unit = unit_at(address);
  return unit != nullptr ? unit->inline_chain_at(address) : std::vector<Die>();
}

Function* DebugProgram::function_at(std::uint64_t address) {
  const symbols::ElfFile& image = *binary_.image();
  const auto set = decode::instruction_set_of(image.is_64_bit(), image.machine());
  const auto die = function_entry_at(address);
  std::vector<AddressRange> code;
  if (die) {
    code = die->code_ranges();
  } else if (const auto bounds = binary_.function_bounds(address)) {
    code = {*bounds};
  }
  if (!set || code.empty()) {
    return nullptr;
  }
  const std::uint64_t key = code.front().start << 1 | (die ? 1 : 0);
  if (const auto known = functions_.find(key); known != functions_.end()) {
    return known->second.get();
  }
  if (functions_size_ > kMostFunctionEntriesKept) {
    functions_.clear();
    functions_size_ = 0;
  }
  if (die) {
    debug_info_.load_location_lists(*die);
  }
  const auto& function = functions_[key] = Function::read(binary_, *set, code, die);
  functions_size_ += function ? function->size() : 0;
  return function.get();
}

const Type* DebugProgram::type_of(const Die& variable) {
  const auto [entry, is_new] = types_of_variables_.try_emplace(variable.id());
  if (is_new) {
    entry->second = read_type(variable.type());
  }
  return entry->second;
}

const Type* DebugProgram::static_variable(StaticPlace place, const UnitIndex* user) {
  const auto found = place.is_thread_local ? std::nullopt : binary_.objects().find(place.address);
  const std::string_view symbol = found ? found->name.substr(0, found->name.find('@')) : "";
  if (is_made_by_compiler(symbol)) {
    return nullptr;
  }
  std::optional<Die> variable = user != nullptr ? user->variable_at(place) : std::nullopt;
  if (!variable && user != nullptr && !symbol.empty()) {
    variable = user->declaration_of(symbol);
  }
  if (!variable) {
    variable = debug_info_.variable_at(place);
  }
  const Type* const type = variable ? type_of(*variable) : nullptr;
  // Of another size, it was split by the compiler, or declared differently somewhere.
  const bool fits = type != nullptr && (!found || type->size == found->size || type->is_open_ended);
  return fits && type->kind != TypeKind::kUndefined ? type : nullptr;
}

std::optional<TypeOffset> DebugProgram::global_at(std::uint64_t address, const UnitIndex* user) {
  const auto symbol = binary_.objects().find(address);
  const Type* const type = symbol ? static_variable({symbol->start}, user) : nullptr;
  return type != nullptr ? std::optional(TypeOffset{type, address - symbol->start}) : std::nullopt;
}

const Type* DebugProgram::pointee_at(TypeOffset place) {
  if (place.type == nullptr || (place.offset >= place.type->size && !place.type->is_open_ended)) {
    return nullptr;
  }
  const Path path(place, sizeof(std::uint64_t));
  const Path::Step& leaf = path.last();
  const Type* const pointee = leaf.type->kind == TypeKind::kPointer && leaf.offset == 0
                                  ? types_.pointee(*leaf.type)
                                  : nullptr;
  return pointee != nullptr && pointee->kind != TypeKind::kUndefined ? pointee : nullptr;
}

const Type* DebugProgram::returned_pointee(const Die& function) {
  const Type* const type = type_of(function);
  return type != nullptr && type->kind == TypeKind::kPointer ? pointee_at({type}) : nullptr;
}

bool DebugProgram::has_fixed_addresses() const {
  const auto& segments = binary_.image()->segments();
  return !segments.empty() && segments.front().address != 0;
}

}  // namespace memprof::types
