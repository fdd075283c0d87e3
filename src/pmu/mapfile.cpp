#include "mapfile.h"

#include <vector>

#include <fmt/core.h>

#include "memprof/base/error.h"
#include "memprof/base/text.h"
#include "spelling.h"

namespace memprof::pmu {
namespace {

constexpr std::size_t kPatternField = 0;
constexpr std::size_t kFolderField = 2;

std::vector<std::string> csv_fields(std::string_view line) {
  std::vector<std::string> fields(1);
  bool quoted = false;
  for (const char letter : line) {
    if (letter == '"') {
      quoted = !quoted;
    } else if (letter == ',' && !quoted) {
      fields.emplace_back();
    } else {
      fields.back() += letter;
    }
  }
  for (std::string& field : fields) {
    field = std::string(trim(field));
  }
  return fields;
}

// A row covers its own variant and revision of a core, and all later ones.
bool midr_covers(std::uint64_t row, std::uint64_t midr) {
  constexpr std::uint64_t kVariantAndRevision = 0x00f0000f;
  return (row & ~kVariantAndRevision) == (midr & ~kVariantAndRevision) && row <= midr;
}

bool row_matches(const std::string& pattern, const std::string& id) {
  constexpr std::size_t kMidrLength = sizeof("0x00000000410fd0c0") - 1;
  const auto row = parse_hex(pattern);
  if (const auto midr = parse_hex(id); row && midr && id.size() == kMidrLength) {
    return midr_covers(*row, *midr);
  }
  // An x86 row need not say anything of the stepping, which is the id's last part.
  return matches_pattern(pattern, id) || matches_pattern(pattern, id.substr(0, id.rfind('-')));
}

}  // namespace

std::string mapfile_id(const host::CpuIdentity& identity, std::uint32_t cpu) {
  if (!identity.vendor.empty()) {
    return fmt::format("{}-{}-{:X}-{:X}", identity.vendor, identity.family, identity.model,
                       identity.stepping);
  }
  if (const auto midr = identity.midr(cpu)) {
    return fmt::format("0x{:016x}", *midr);
  }
  return identity.pvr ? fmt::format("0x{:08x}", *identity.pvr) : "";
}

std::optional<std::string> mapped_folder(std::string_view mapfile, const std::string& file_name,
                                         const std::string& id) {
  for (std::size_t number = 1; !mapfile.empty(); ++number) {
    const std::string_view line = mapfile.substr(0, mapfile.find_first_of("\r\n"));
    mapfile.remove_prefix(line.size());
    mapfile.remove_prefix(mapfile.starts_with("\r\n") ? 2 : mapfile.empty() ? 0 : 1);

    // The heading needs no rule of its own: it is a row that matches no processor.
    const auto fields = csv_fields(line);
    if (fields[kPatternField].empty() || fields[kPatternField].starts_with('#')) {
      continue;
    }
    const std::string where = fmt::format("{}, line {}", file_name, number);
    if (fields.size() <= kFolderField || fields[kFolderField].empty()) {
      throw Error(where + ": the row names no folder",
                  "write PATTERN,VERSION,FOLDER,core with commas, or start the line with #");
    }
    if (row_matches(fields[kPatternField], id)) {
      return fields[kFolderField];
    }
    if (!is_valid_pattern(fields[kPatternField])) {
      throw Error(fmt::format("{}: '{}' is not a usable pattern", where, fields[kPatternField]),
                  "write a short POSIX extended regular expression");
    }
  }
  return std::nullopt;
}

}  // namespace memprof::pmu
