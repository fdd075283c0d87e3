#include "data/variables.h"

#include <elf.h>

#include <algorithm>

#include <fmt/format.h>

#include "memprof/symbols/demangle.h"

namespace memprof::access {
namespace {

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// Link-time optimisation renames static variables, differently in each build.
std::string_view without_link_suffix(std::string_view symbol) {
  return symbol.substr(0, std::min(symbol.find(".lto_priv."), symbol.find(".llvm.")));
}

// C++ spells the function out. C compilers write "count.0" or "main.count".
bool may_be_in_function(std::string_view symbol) {
  return symbol.starts_with("_ZZ") ||
         without_link_suffix(symbol).find('.') != std::string_view::npos;
}

}  // namespace

Variables::Variables(Module& module, ObjectKind kind, NamePool& names)
    : module_(module),
      kind_(kind),
      names_(names),
      table_(kind == ObjectKind::kThreadLocal ? module.binary()->thread_locals()
                                              : module.binary()->objects()),
      shift_(module.search_result()->shift),
      names_by_symbol_(table_.size()) {
  if (kind != ObjectKind::kGlobal) {
    return;
  }
  std::vector<AddressRange> ranges;
  for (const symbols::ElfSection& section : module.image()->sections()) {
    if ((section.flags & (SHF_ALLOC | SHF_TLS)) == SHF_ALLOC && !section.name.empty()) {
      ranges.push_back({section.address, section.address + section.size});
      section_names_.push_back(names.name(fmt::format("{} in {}", section.name, module.name())));
    }
  }
  sections_ = symbols::RangeIndex(ranges);
}

void Variables::narrow(DataObject& object, std::uint64_t address, Naming naming) {
  const std::uint64_t place = address - object.start + object.place;
  const std::optional<std::uint32_t> index = table_.index_at(place - shift_);
  if (!index) {
    const std::optional<std::uint32_t> section = sections_.find(place);
    object.name = section ? section_names_[*section] : object.name;
    object.start = address;
    object.size = 0;
    object.place = place;
    return;
  }
  const symbols::SymbolTable::Entry& symbol = table_.entry(*index);
  std::atomic<NameId>& cached = names_by_symbol_[*index][static_cast<std::size_t>(naming)];
  object.name = cached.load(std::memory_order_relaxed);
  if (object.name == kNoName) [[unlikely]] {
    object.name = name_variable(table_[*index], naming);
    cached.store(object.name, std::memory_order_relaxed);
    const std::scoped_lock lock(mutex_);
    symbols_by_name_[object.name].insert(*index);
  }
  object.place = symbol.start + shift_;
  object.start = address - (place - object.place);
  object.size = symbol.size;
}

std::vector<std::uint64_t> Variables::sizes_of(NameId name) const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::uint64_t> sizes;
  if (const auto found = symbols_by_name_.find(name); found != symbols_by_name_.end()) {
    for (const std::uint32_t index : found->second) {
      sizes.push_back(table_.entry(index).size);
    }
  }
  return sizes;
}

NameId Variables::name_variable(const symbols::Symbol& symbol, Naming naming) {
  const auto defined = naming != Naming::kObject ? definition(symbol) : std::nullopt;
  const std::string line =
      defined ? fmt::format("{}:{}", base_name(defined->file), defined->line) : "";
  if (defined && naming == Naming::kSite) {
    return names_.name(line);
  }
  std::string name =
      (kind_ == ObjectKind::kThreadLocal ? "thread-local " : "") + plain_name(symbol);
  if (kind_ == ObjectKind::kKernel) {
    return names_.name(name + " in the kernel");
  }
  if (naming == Naming::kObject && has_namesake(without_link_suffix(symbol.name))) {
    const auto namesake = definition(symbol);
    name += namesake ? fmt::format(" of {}", base_name(namesake->file)) : "";
  }
  // A program's own name is left out, so that two builds of it can be compared.
  if (module_.name().find(".so") != std::string::npos) {
    name += " in " + module_.name();
  }
  return names_.name(defined ? fmt::format("{} defined at {}", name, line) : name);
}

// The numbers that compilers add to tell static variables apart change with every edit.
std::string Variables::plain_name(const symbols::Symbol& symbol) {
  if (!symbol.name.starts_with("_Z") && may_be_in_function(symbol.name)) {
    if (const auto defined = definition(symbol); defined && !defined->function.empty()) {
      return fmt::format("{}()::{}", defined->function, defined->name);
    }
  }
  return symbols::demangle(without_link_suffix(symbol.name));
}

std::optional<symbols::VariableDefinition> Variables::definition(
    const symbols::Symbol& symbol) const {
  // A kernel's debug info takes many seconds to load.
  if (kind_ == ObjectKind::kKernel) {
    return std::nullopt;
  }
  auto found = module_.binary()->definition({symbol.start, kind_ == ObjectKind::kThreadLocal});
  return found && !found->name.empty() && !found->file.empty() && found->line != 0 ? found
                                                                                   : std::nullopt;
}

bool Variables::has_namesake(std::string_view name) {
  std::call_once(namesakes_found_, [this] {
    std::unordered_set<std::string_view> seen(table_.size());
    for (std::uint32_t index = 0; index < table_.size(); ++index) {
      if (const std::string_view each = without_link_suffix(table_[index].name);
          !seen.insert(each).second) {
        namesakes_.insert(each);
      }
    }
  });
  return namesakes_.contains(name);
}

}  // namespace memprof::access
