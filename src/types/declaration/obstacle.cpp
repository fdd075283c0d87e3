#include <algorithm>
#include <array>

#include "declaration/placement.h"
#include "declaration/printing.h"
#include "memprof/symbols/system_source.h"
#include "memprof/types/declaration.h"
#include "spelling/source_names.h"

namespace memprof::types {
namespace {

// DWARF has no file for a Go type. A package of the standard library or the compiler is known by
// its path.
bool is_go_library(std::string_view package) {
  constexpr auto kTops = std::to_array<std::string_view>(
      {"archive", "bufio",   "bytes",    "compress", "container", "context", "crypto",  "database",
       "debug",   "embed",   "encoding", "errors",   "expvar",    "flag",    "fmt",     "go",
       "hash",    "html",    "image",    "index",    "internal",  "io",      "log",     "map",
       "noalg",   "math",    "mime",     "net",      "os",        "path",    "reflect", "regexp",
       "runtime", "sort",    "strconv",  "strings",  "sync",      "syscall", "testing", "text",
       "time",    "unicode", "unique",   "vendor",   "weak"});
  const std::size_t slash = package.find('/');
  const std::string_view top =
      package.substr(0, slash != std::string_view::npos ? slash : package.find('.'));
  // With no package, it is a slice, a string or a part of a map.
  return package.empty() || std::ranges::find(kTops, top) != kTops.end();
}

bool is_tuple(const Type& record) {
  return record.language == Language::kRust &&
         std::ranges::any_of(record.members,
                             [](const Member& member) { return member.name == "0"; });
}

bool can_be_spelled(const Type& record) {
  const auto has_text = [&](const Member* member) {
    return !member->source.text.empty() || member->name == "_vptr";
  };
  const std::string_view name = std::string_view(record.name).substr(record.source.scope.size());
  return is_identifier(bare_name(record)) &&
         (record.language != Language::kCxx || !cxx_name(name).empty()) &&
         std::ranges::all_of(declared_members(record), has_text);
}

}  // namespace

bool is_from_library(const Type& record) {
  const std::string& file = record.source.file;
  return record.is_library || symbols::is_system_source(file) ||
         file.starts_with("/usr/local/include/") ||
         (record.language == Language::kGo && is_go_library(record.source.scope));
}

std::optional<Obstacle> obstacle_to_rewriting(const Type& record) {
  if (!record.is_record() || record.members.empty()) {
    return Obstacle::kNotStruct;
  }
  if (is_tuple(record)) {
    return Obstacle::kTuple;
  }
  if (is_from_library(record)) {
    return Obstacle::kLibrary;
  }
  if (record.language == Language::kOther) {
    return Obstacle::kLanguage;
  }
  if (record.kind == TypeKind::kUnion || record.source.is_variant) {
    return Obstacle::kUnion;
  }
  if (!record.source.has_tag && record.alias.empty()) {
    return Obstacle::kUnnamed;
  }
  if (record.is_packed) {
    return Obstacle::kPacked;
  }
  if (record.has_virtual_base) {
    return Obstacle::kVirtualBase;
  }
  if (!can_be_spelled(record)) {
    return Obstacle::kUnspellable;
  }
  return follows_abi(record) ? std::nullopt : std::optional(Obstacle::kUnexplained);
}

std::string_view obstacle_text(Obstacle obstacle) {
  switch (obstacle) {
    case Obstacle::kNotStruct:
      return "is not a struct";
    case Obstacle::kLibrary:
      return "belongs to a library";
    case Obstacle::kLanguage:
      return "is not known to be in C, C++, Rust, Go or Fortran";
    case Obstacle::kUnion:
      return "is a union or an enum";
    case Obstacle::kTuple:
      return "is a tuple";
    case Obstacle::kUnnamed:
      return "has no name";
    case Obstacle::kPacked:
      return "is packed";
    case Obstacle::kVirtualBase:
      return "has a virtual base";
    case Obstacle::kUnspellable:
      return "has a type in it that memprof cannot print";
    case Obstacle::kUnexplained:
      break;
  }
  return "has a layout that its debug info does not explain";
}

}  // namespace memprof::types
