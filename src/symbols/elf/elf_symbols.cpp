#include "elf_symbols.h"

#include <elf.h>

#include <algorithm>
#include <string>
#include <unordered_map>
#include <utility>

#include "mini_debug_info.h"
#include "table_builder.h"

namespace memprof::symbols {
namespace {

// Bounds what is copied or searched for each PLT entry or symbol of a damaged file.
constexpr std::size_t kMaxCopiedNameLength = 8192;

// A .symtab or .dynsym section and its strings, in the 64-bit layout whatever the file's class.
class SymbolSection {
 public:
  // Empty if the file has no section of that type, or a damaged one.
  SymbolSection(const ElfFile& file, std::uint32_t type) : is_64_bit_(file.is_64_bit()) {
    const std::vector<ElfSection>& sections = file.sections();
    const auto table = std::ranges::find(sections, type, &ElfSection::type);
    if (table == sections.end() || table->link >= sections.size()) {
      return;
    }
    entries_ = file.read(*table);
    names_ = file.read(sections[table->link]);
    const std::string_view text = names();
    for (auto at = text.find('@'); at != std::string_view::npos; at = text.find('@', at)) {
      names_[at] = std::byte{0};
    }
  }

  std::size_t size() const { return entries_.size() / entry_size(); }

  Elf64_Sym operator[](std::size_t index) const {
    const std::byte* entry = &entries_[index * entry_size()];
    if (is_64_bit_) {
      return load<Elf64_Sym>(entry);
    }
    const auto narrow = load<Elf32_Sym>(entry);
    return {narrow.st_name,  narrow.st_info,  narrow.st_other,
            narrow.st_shndx, narrow.st_value, narrow.st_size};
  }

  // Without the @VERSION that .symtab appends.
  std::string_view name(const Elf64_Sym& symbol) const {
    if (symbol.st_name >= names_.size()) {
      return {};
    }
    const std::string_view rest = names().substr(symbol.st_name, kMaxCopiedNameLength);
    return rest.substr(0, rest.find('\0'));
  }

  std::string_view names() const {
    return {reinterpret_cast<const char*>(names_.data()), names_.size()};
  }

 private:
  std::size_t entry_size() const { return is_64_bit_ ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym); }

  bool is_64_bit_;
  std::vector<std::byte> entries_;
  std::vector<std::byte> names_;
};

// Nothing for what is not a range of addresses: imports, constants, and
// labels, which include the $x and $d that Arm tools put between code and data.
std::optional<SymbolKind> kind_of(const Elf64_Sym& symbol, const ElfFile& file) {
  if (symbol.st_size == 0 || symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= SHN_LORESERVE ||
      symbol.st_shndx >= file.sections().size()) {
    return std::nullopt;
  }
  const std::uint64_t flags = file.sections()[symbol.st_shndx].flags;
  if ((flags & SHF_ALLOC) == 0) {
    return std::nullopt;
  }
  if ((flags & SHF_TLS) != 0) {
    return SymbolKind::kThreadLocal;
  }
  switch (ELF64_ST_TYPE(symbol.st_info)) {
    case STT_FUNC:
    case STT_GNU_IFUNC:
      return SymbolKind::kFunction;
    case STT_OBJECT:
      return SymbolKind::kObject;
    case STT_NOTYPE:
      return (flags & SHF_EXECINSTR) != 0 ? SymbolKind::kFunction : SymbolKind::kObject;
    default:
      return std::nullopt;
  }
}

SymbolBinding binding_of(const Elf64_Sym& symbol) {
  switch (ELF64_ST_BIND(symbol.st_info)) {
    case STB_LOCAL:
      return SymbolBinding::kLocal;
    case STB_WEAK:
      return SymbolBinding::kWeak;
    default:
      return SymbolBinding::kGlobal;
  }
}

void add_symbols(const SymbolSection& symbols, const ElfFile& file, TableBuilder& builder,
                 std::optional<std::size_t> only_section = std::nullopt) {
  const std::string_view names = symbols.names();
  const std::uint64_t names_offset = builder.add_names(names);
  for (std::size_t i = 0; i < symbols.size(); ++i) {
    const Elf64_Sym symbol = symbols[i];
    const std::optional<SymbolKind> kind = kind_of(symbol, file);
    if (!kind || symbol.st_name == 0 || symbol.st_name >= names.size() ||
        symbol.st_shndx != only_section.value_or(symbol.st_shndx)) {
      continue;
    }
    // On 32-bit Arm the low bit of a function's address selects the Thumb instruction set.
    const bool has_mode_bit = file.machine() == EM_ARM && kind == SymbolKind::kFunction;
    const std::uint64_t start =
        has_mode_bit ? symbol.st_value & ~std::uint64_t{1} : symbol.st_value;
    builder.add(*kind, binding_of(symbol), {start, symbol.st_size, names_offset + symbol.st_name});
  }
}

// A library calls its own indirect functions (memcpy, in libc) through slots that name no symbol,
// only the address of the resolver. This gives the shortest exported name for each such address.
std::unordered_map<std::uint64_t, std::string_view> resolver_names(const SymbolSection& symbols) {
  std::unordered_map<std::uint64_t, std::string_view> names;
  for (std::size_t i = 0; i < symbols.size(); ++i) {
    if (const Elf64_Sym symbol = symbols[i]; ELF64_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC) {
      const std::string_view name = symbols.name(symbol);
      std::string_view& best = names[symbol.st_value];
      if (best.empty() || name.size() < best.size()) {
        best = name;
      }
    }
  }
  return names;
}

void add_plt_entries(const ElfFile& file, const SymbolSection& dynamic, TableBuilder& builder) {
  auto resolvers = resolver_names(dynamic);
  // A sound file has one entry at most for each name, so its names cannot add up to much more.
  std::size_t budget = 2 * dynamic.names().size() + kMaxCopiedNameLength;
  for (const PltEntry& entry : read_plt(file)) {
    std::string_view name;
    if (entry.symbol_index == 0) {
      name = resolvers[entry.resolver];
    } else if (entry.symbol_index < dynamic.size()) {
      name = dynamic.name(dynamic[entry.symbol_index]);
    }
    if (!name.empty() && name.size() <= budget) {
      budget -= name.size();
      builder.add(SymbolKind::kFunction, SymbolBinding::kGlobal,
                  {entry.start, entry.size, builder.add_names(std::string(name) + "@plt")});
    }
  }
}

}  // namespace

SymbolTables read_elf_symbols(const BinaryFiles& files, std::optional<DebugFault>& fault) {
  TableBuilder builder;
  const bool debug_has_symbols = files.debug && files.debug->section(".symtab") != nullptr;
  const ElfFile& fullest = debug_has_symbols ? *files.debug : files.image;
  add_symbols(SymbolSection(fullest, SHT_SYMTAB), fullest, builder);
  if (const auto mini = debug_has_symbols ? std::nullopt : read_mini_debug_info(fullest, fault)) {
    add_symbols(SymbolSection(*mini, SHT_SYMTAB), *mini, builder);
  }
  // Usually these repeat .symtab, but not after a strip that kept only some of it.
  const SymbolSection dynamic(files.image, SHT_DYNSYM);
  add_symbols(dynamic, files.image, builder);
  add_plt_entries(files.image, dynamic, builder);
  return std::move(builder).finish();
}

SymbolTables read_section_symbols(const ElfFile& file, std::size_t section) {
  TableBuilder builder;
  add_symbols(SymbolSection(file, SHT_SYMTAB), file, builder, section);
  return std::move(builder).finish();
}

std::optional<std::uint64_t> symbol_address(const ElfFile& file, std::string_view name) {
  const SymbolSection symbols(file, SHT_SYMTAB);
  for (std::size_t i = 0; i < symbols.size(); ++i) {
    if (const Elf64_Sym symbol = symbols[i];
        symbol.st_shndx != SHN_UNDEF && symbols.name(symbol) == name) {
      return symbol.st_value;
    }
  }
  return std::nullopt;
}

}  // namespace memprof::symbols
