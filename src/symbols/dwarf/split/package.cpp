#include "package.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <set>
#include <utility>

#include <dwarf.h>

#include "dwarf/debug_faults.h"

namespace memprof::symbols {
namespace {

void append_bytes(std::vector<std::byte>& to, Bytes bytes) {
  to.insert(to.end(), bytes.begin(), bytes.end());
}

void store_number(std::span<std::byte> at, std::uint64_t number) {
  std::memcpy(at.data(), &number, at.size());
}

// An attribute of an abbreviation that has its value there, and so takes no room in an entry.
void append_implicit_attribute(std::vector<std::byte>& to, std::uint8_t name, std::uint64_t value) {
  to.insert(to.end(), {std::byte{name}, std::byte{DW_FORM_implicit_const}});
  for (; value >= 0x40; value >>= 7) {  // as a signed LEB128 number
    to.push_back(static_cast<std::byte>(value | 0x80));
  }
  to.push_back(static_cast<std::byte>(value));
}

}  // namespace

// Gathers a unit, and every type unit that it leads to.
//
// A type unit may have come from another .dwo file, and then uses that one's abbreviations and
// string offsets. Both are appended. Its header is pointed at the abbreviations. Nothing in a split
// unit says where its string offsets are, so its top entry is given a DW_AT_str_offsets_base.
class Package::Extraction {
 public:
  explicit Extraction(Package& package) : package_(package) {}

  SplitResult run(const PackageIndex::Row& row, std::uint64_t id) {
    for (const char* name : {"loc", "loclists", "rnglists"}) {
      result_[name] = read(row, name);
    }
    add_unit(row);
    std::set<std::uint64_t> added;
    while (!signatures_.empty() && !fault_) {
      const std::uint64_t signature = signatures_.back();
      signatures_.pop_back();
      if (added.insert(signature).second) {
        if (const auto type_row = package_.type_units_.find(signature)) {
          add_unit(*type_row);
        }
      }
    }
    if (fault_) {
      return *fault_;
    }
    return checked_split_unit(std::move(result_), package_.file_, id);
  }

 private:
  // What the units of one .dwo file share.
  struct Origin {
    std::vector<std::byte> abbreviations;
    std::optional<EntryWalker> walker;
    std::optional<std::uint64_t> string_base;
    std::map<std::uint64_t, std::uint64_t> table_by_top;  // offsets, in the input and the result
  };

  bool spend(std::uint64_t bytes) {
    if (bytes > package_.bytes_left_) {
      fault_ = too_large(package_.file_);
    }
    package_.bytes_left_ -= std::min(bytes, package_.bytes_left_);
    return !fault_;
  }

  void note_damage(const std::string& name) {
    fault_ = fault_.value_or(damaged_section(package_.file_, ".debug_" + name + ".dwo"));
  }

  static PackageIndex::Part part_in(const PackageIndex::Row& row, const std::string& name) {
    return row.contains(name) ? row.at(name) : PackageIndex::Part();
  }

  std::vector<std::byte> read(const PackageIndex::Row& row, const std::string& name) {
    const auto [offset, size] = part_in(row, name);
    Section& section = package_.sections_.at(name);
    if (std::uint64_t{offset} + size > section.reader.size()) {
      note_damage(name);
    }
    if (!spend(size)) {
      return {};
    }
    std::vector<std::byte> bytes(size);
    if (!section.whole.empty()) {
      std::ranges::copy(Bytes(section.whole).subspan(offset, size), bytes.begin());
    } else if (!section.reader.read(offset, bytes)) {
      fault_ = section.reader.fault();
    }
    return bytes;
  }

  void add_unit(const PackageIndex::Row& row) {
    const bool in_types = part_in(row, "types").size != 0;
    const std::string section = in_types ? "types" : "info";
    std::vector<std::byte> unit = read(row, section);
    Origin& origin = origins_[{part_in(row, "abbrev").offset, part_in(row, "str_offsets").offset}];
    if (!origin.walker) {
      origin.abbreviations = read(row, "abbrev");
      origin.walker.emplace(origin.abbreviations);
    }
    EntryWalker& walker = *origin.walker;
    walker.start(unit, in_types);
    if (!walker.next()) {
      note_damage(section);
      return;
    }
    if (!origin.string_base) {
      origin.string_base = add_strings(read(row, "str_offsets"), walker);
    }
    const std::uint64_t table = add_abbreviations(origin);
    do {
      walker.append_signatures(signatures_);
    } while (walker.refers_outside() && walker.next());

    // The length, the version and, from DWARF 5 on, the unit's type and size of address come first.
    const std::size_t field =
        (walker.offset_size() == 8 ? kLongestLengthField : 4) + (walker.version() >= 5 ? 4 : 2);
    const auto table_offset = std::span(unit).subspan(field, walker.offset_size());
    store_number(table_offset, table + number_in(table_offset));
    append_bytes(result_[section], unit);
  }

  // Returns the base of the offsets.
  std::uint64_t add_strings(std::vector<std::byte> offsets, const EntryWalker& unit) {
    const Bytes all = package_.sections_.at("str").whole;
    std::vector<std::byte>& strings = result_["str"];
    const std::uint64_t header = unit.string_offsets_header_size();
    for (std::size_t at = header; at + unit.offset_size() <= offsets.size();
         at += unit.offset_size()) {
      const auto element = std::span(offsets).subspan(at, unit.offset_size());
      if (number_in(element) >= all.size()) {
        note_damage("str_offsets");
      }
      const std::string_view text = text_before_nul(from_offset(all, number_in(element)));
      if (!spend(text.size())) {
        break;
      }
      store_number(element, strings.size());
      append_bytes(strings, std::as_bytes(std::span(text)));
      strings.push_back(std::byte{0});
    }
    const std::uint64_t base = result_["str_offsets"].size() + header;
    append_bytes(result_["str_offsets"], offsets);
    return base;
  }

  // Returns their offset. The origin's walker is at a unit's top entry.
  std::uint64_t add_abbreviations(Origin& origin) {
    std::vector<std::byte>& tables = result_["abbrev"];
    const std::uint64_t list = origin.walker->attribute_list_offset();
    const auto [table, is_new] = origin.table_by_top.try_emplace(list, tables.size());
    if (is_new && spend(origin.abbreviations.size())) {
      append_bytes(tables, Bytes(origin.abbreviations).first(list));
      append_implicit_attribute(tables, DW_AT_str_offsets_base, *origin.string_base);
      append_bytes(tables, Bytes(origin.abbreviations).subspan(list));
    }
    return table->second;
  }

  Package& package_;
  SplitSections result_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, Origin> origins_;
  std::vector<std::uint64_t> signatures_;  // yet to be followed
  std::optional<DebugFault> fault_;
};

Package::Package(ElfFile file)
    // A unit is extracted twice: to be summarised, and to be read.
    : file_(std::move(file)), bytes_left_(2 * most_expanded_size(file_)) {
  fault_ = open();
  file_.release_descriptor();
}

std::optional<DebugFault> Package::open() {
  if (find_debug_section(file_, "cu_index") == nullptr) {
    return DebugFault{file_.path(), "it is cut short, or is not a DWARF package", kRestoreRemedy};
  }
  for (const auto& [name, index] : {std::pair("cu_index", &units_), {"tu_index", &type_units_}}) {
    SectionReader reader(file_, find_debug_section(file_, name));
    std::vector<std::byte> bytes;
    auto parsed = reader.append_to(bytes) ? PackageIndex::parse(bytes) : std::nullopt;
    if (!parsed) {
      return reader.fault().value_or(damaged_section(file_, std::string(".debug_") + name));
    }
    *index = std::move(*parsed);
  }
  std::uint64_t size = 0;
  for (const std::string name : SplitSections::kNames) {
    auto& [reader, whole] =
        sections_.emplace(name, Section{{file_, find_debug_section(file_, name + ".dwo")}})
            .first->second;
    size += reader.size();
    if (size > most_expanded_size(file_)) {
      return too_large(file_);
    }
    if (name == "str" || reader.is_compressed()) {
      reader.append_to(whole);
    }
    if (reader.fault()) {
      return reader.fault();
    }
  }
  return std::nullopt;
}

SplitResult Package::extract(std::uint64_t id) {
  if (fault_) {
    return *fault_;
  }
  const auto row = units_.find(id);
  if (row) {
    return Extraction(*this).run(*row, id);
  }
  // GNU dwp takes DWARF 5 without complaint, and indexes it as if it were DWARF 4.
  SectionReader& info = sections_.at("info").reader;
  std::array<std::byte, 6> start{};  // the first unit's length and version
  if (units_.version() < 5 && info.size() >= start.size() && info.read(0, start) &&
      number_in(Bytes(start).last(2)) == 5) {
    return DebugFault{file_.path(), "it was made by a dwp that does not know DWARF 5",
                      "keep the .dwo files, or add -gdwarf-4 to the build"};
  }
  return from_another_build(file_);
}

}  // namespace memprof::symbols
