#include "memprof/symbols/language.h"

#include "memprof/symbols/die.h"

namespace memprof::symbols {
namespace {

// Codes that older copies of dwarf.h lack.
constexpr std::uint64_t kLangCxx17 = 0x2a;
constexpr std::uint64_t kLangCxx20 = 0x2b;
constexpr std::uint64_t kLangC17 = 0x2c;
constexpr std::uint64_t kLangFortran18 = 0x2d;
constexpr std::uint64_t kLangCxx23 = 0x3a;
constexpr std::uint64_t kLangC23 = 0x3e;
constexpr std::uint64_t kLangFortran23 = 0x3f;

// Rust's legacy names are C++'s, with a hash for their last part.
bool ends_in_rust_hash(std::string_view symbol) {
  constexpr std::string_view kStart = "17h";
  constexpr std::size_t kDigits = 16;
  const std::size_t start = symbol.rfind(kStart);
  if (start == std::string_view::npos) {
    return false;
  }
  const std::string_view hash = symbol.substr(start + kStart.size());
  return hash.find_first_not_of("0123456789abcdef") == kDigits && hash[kDigits] == 'E';
}

}  // namespace

Language language_of(const Die& die) {
  const auto unit = die.unit();
  switch (unit ? unit->number(DW_AT_language).value_or(0) : 0) {
    case DW_LANG_C89:
    case DW_LANG_C:
    case DW_LANG_C99:
    case DW_LANG_C11:
    case kLangC17:
    case kLangC23:
      return Language::kC;
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
    case kLangCxx17:
    case kLangCxx20:
    case kLangCxx23:
      return Language::kCxx;
    case DW_LANG_Rust:
      return Language::kRust;
    case DW_LANG_Go:
      return Language::kGo;
    case DW_LANG_Fortran77:
    case DW_LANG_Fortran90:
    case DW_LANG_Fortran95:
    case DW_LANG_Fortran03:
    case DW_LANG_Fortran08:
    case kLangFortran18:
    case kLangFortran23:
      return Language::kFortran;
    default:
      return Language::kOther;
  }
}

Language language_of_symbol(std::string_view symbol) {
  if (symbol.starts_with("_RN") || symbol.starts_with("_RIN")) {
    return Language::kRust;
  }
  if (symbol.starts_with("_Z")) {
    return ends_in_rust_hash(symbol) ? Language::kRust : Language::kCxx;
  }
  const bool is_in_module =
      symbol.starts_with("__") && symbol.find("_MOD_") != std::string_view::npos;
  return is_in_module || symbol.starts_with("MAIN__") ? Language::kFortran : Language::kOther;
}

}  // namespace memprof::symbols
