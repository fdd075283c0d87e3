#include "split_units.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <utility>

#include <fmt/format.h>

#include "dwarf/debug_faults.h"
#include "dwarf/elf_image.h"
#include "memprof/base/error.h"
#include "memprof/base/invariant.h"
#include "regular_file.h"

namespace memprof::symbols {
namespace {

// How far up from the binary, and how far down from there, a moved .dwo file is looked for.
constexpr int kMostFoldersUp = 6;
constexpr int kMostFoldersDown = 16;

bool write_at(const Descriptor& file, std::uint64_t offset, Bytes bytes) {
  return bytes.empty() || ::pwrite(file.get(), bytes.data(), bytes.size(),
                                   static_cast<off_t>(offset)) == std::ssize(bytes);
}

// An anonymous .dwo file. Empty if it cannot be made, and then errno says why.
Descriptor write_split_object(const SplitSections& sections) {
  std::vector<ImagePart> parts;
  parts.reserve(SplitSections::kNames.size());
  for (const char* name : SplitSections::kNames) {
    parts.push_back({fmt::format(".debug_{}.dwo", name), sections[name].size()});
  }
  const ImageLayout layout = lay_out_image(parts, true);
  Descriptor file(::memfd_create("dwo", MFD_CLOEXEC));
  bool is_written = file && ::ftruncate(file.get(), static_cast<off_t>(layout.size)) == 0 &&
                    write_at(file, 0, layout.headers.bytes());
  for (std::size_t part = 0; is_written && part < parts.size(); ++part) {
    is_written = write_at(file, layout.offsets[part], sections[SplitSections::kNames[part]]);
  }
  return is_written ? std::move(file) : Descriptor();
}

// A split unit means nothing without its skeleton's addresses, ranges and lines. libdw joins the
// two only if it opens the .dwo file itself, by the name in the skeleton. But it looks in few
// places, would block on a FIFO, and in some versions reads neither packages nor zstd. So for the
// length of one call, that name is overwritten with the path of a file that we have made. libdw
// maps the file, and keeps it as long as the skeleton.
std::optional<Die> join(const Skeleton& skeleton, const Descriptor& file) {
  std::string path = fmt::format("/proc/self/fd/{}", file.get()) + '\0';
  invariant(path.size() <= kImagePadding);
  // The name may be inside the entry, with the base of the addresses behind it. Reading any
  // address by its index makes libdw remember that base.
  Dwarf_Die* const top = skeleton.top.raw();
  Dwarf_Attribute any{DW_AT_low_pc, DW_FORM_addrx1, static_cast<unsigned char*>(top->addr),
                      top->cu};
  Dwarf_Addr unwanted = 0;
  dwarf_formaddr(&any, &unwanted);
  Dwarf_Die split{};
  std::swap_ranges(path.begin(), path.end(), skeleton.name_in_image);
  dwarf_cu_info(top->cu, nullptr, nullptr, nullptr, &split, nullptr, nullptr, nullptr);
  std::swap_ranges(path.begin(), path.end(), skeleton.name_in_image);
  return split.addr != nullptr ? std::optional(Die(split)) : std::nullopt;
}

UnitIndex index_split_unit(const Die& top, EntryWalker& walker, const SplitSections& sections) {
  Dwarf_Half version = 0;
  dwarf_cu_info(top.raw()->cu, &version, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
  const bool in_types = version < 5 && top.tag() == DW_TAG_type_unit;
  // The entries must be those in libdw's mapping, which has the same bytes as `sections`.
  const Dwarf_Off header_size = dwarf_cuoffset(top.raw());
  const Bytes rest = from_offset(sections[in_types ? "types" : "info"], top.offset() - header_size);
  walker.start({static_cast<const std::byte*>(top.id()) - header_size, rest.size()}, in_types);
  return {top, walker};
}

}  // namespace

std::unique_ptr<Skeleton> Skeleton::of(const Die& top) {
  std::uint8_t type = 0;
  std::uint64_t id = 0;
  if (dwarf_cu_info(top.raw()->cu, nullptr, &type, nullptr, nullptr, &id, nullptr, nullptr) != 0 ||
      type != DW_UT_skeleton) {
    return nullptr;
  }
  auto attribute = top.attribute(top.has(DW_AT_dwo_name) ? DW_AT_dwo_name : DW_AT_GNU_dwo_name);
  const char* const name = attribute ? dwarf_formstring(&*attribute) : nullptr;
  // The skeletons of clang's modules have no addresses.
  const auto base = top.number(top.has(DW_AT_addr_base) ? DW_AT_addr_base : DW_AT_GNU_addr_base);
  if (name == nullptr || !base) {
    return nullptr;
  }
  return std::make_unique<Skeleton>(Skeleton{top, id, *base,
                                             std::filesystem::path(top.text(DW_AT_comp_dir)) / name,
                                             const_cast<char*>(name)});
}

UnitSummary SplitUnits::summarise(const Skeleton& skeleton, Bytes addresses) {
  std::vector<UnitSummary> parts;
  if (const std::optional<SplitSections> sections = read(skeleton)) {
    const UnitSummary::Tables tables{(*sections)["str"], (*sections)["str_offsets"],
                                     from_offset(addresses, skeleton.address_base)};
    sections->for_each_top([&](EntryWalker& walker) { parts.emplace_back(walker, tables); });
  }
  return UnitSummary(parts);
}

std::vector<UnitIndex> SplitUnits::link(const Skeleton& skeleton) {
  const std::optional<SplitSections> sections = read(skeleton);
  if (!sections) {
    return {};
  }
  const Descriptor file = write_split_object(*sections);
  if (!file) {
    faults_.insert({skeleton.path, "cannot copy it into memory: " + errno_text(errno),
                    "raise the limits on memory, file size and open files"});
    return {};
  }
  const std::optional<Die> split = join(skeleton, file);
  if (!split) {
    faults_.insert(is_missing("/proc/self/fd")
                       ? DebugFault{skeleton.path, "/proc is not mounted", "mount it"}
                       : DebugFault{skeleton.path, "libdw refuses it", kRestoreRemedy});
    return {};
  }
  EntryWalker walker((*sections)["abbrev"]);
  std::vector<UnitIndex> indexes;
  indexes.push_back(index_split_unit(*split, walker, *sections));
  Dwarf* const dwarf = dwarf_cu_getdwarf(split->raw()->cu);
  Dwarf_CU* unit = nullptr;
  for (Dwarf_Die top; dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &top, nullptr) == 0;) {
    if (top.addr != nullptr && dwarf_tag(&top) == DW_TAG_type_unit) {
      indexes.push_back(index_split_unit(Die(top), walker, *sections));
    }
  }
  return indexes;
}

// The reason that is given is that of the first file that exists.
std::optional<SplitSections> SplitUnits::read(const Skeleton& skeleton) {
  std::deque<Package>& all_packages = packages();
  std::optional<DebugFault> fault = package_fault_;
  std::optional<SplitSections> found;
  const auto take = [&](SplitResult result) {
    if (auto* const sections = std::get_if<SplitSections>(&result)) {
      found = std::move(*sections);
    } else if (!fault) {
      fault = std::get<DebugFault>(std::move(result));
    }
    return found.has_value();
  };
  for (Package& package : all_packages) {
    if (take(package.extract(skeleton.id))) {
      return found;
    }
  }
  for (const std::string& path : object_paths(skeleton.path)) {
    if (is_present(path)) {
      const std::optional<ElfFile> file = ElfFile::open(path);
      if (take(file ? read_split_object(*file, skeleton.id) : unopened_file(path))) {
        return found;
      }
    }
  }
  faults_.insert(fault.value_or(
      DebugFault{skeleton.path, "the file is missing",
                 "put the .dwo files, or a .dwp package of them, beside the binary"}));
  return std::nullopt;
}

std::deque<Package>& SplitUnits::packages() {
  if (!packages_) {
    packages_.emplace();
    std::vector<FileStamp> opened;
    for (const std::string& path : places_.packages) {
      std::optional<ElfFile> file = ElfFile::open(path);
      if (file && std::ranges::find(opened, file->stamp()) == opened.end()) {
        opened.push_back(file->stamp());
        packages_->emplace_back(std::move(*file));
      } else if (!file && !package_fault_ && is_present(path)) {
        package_fault_ = unopened_file(path);
      }
    }
  }
  return *packages_;
}

// Which part of the path was the top of the build tree is not known, nor where in that tree the
// binary is. So each ending of the path is tried in each folder above the binary.
std::vector<std::string> SplitUnits::object_paths(const std::string& stated) const {
  std::vector<std::string> paths;
  paths.reserve(places_.roots.size());
  for (const std::string& root : places_.roots) {
    paths.push_back(stated.starts_with('/') ? under(root, stated) : stated);
  }
  const std::string whole = std::filesystem::path("/" + stated).lexically_normal();
  for (std::filesystem::path folder : places_.folders) {
    for (int up = 0; up <= kMostFoldersUp; ++up) {
      std::size_t slash = whole.size();
      for (int down = 0; down <= kMostFoldersDown && slash != 0; ++down) {
        slash = whole.rfind('/', slash - 1);
        paths.push_back(under(folder.native(), whole.substr(slash)));
      }
      if (!folder.has_relative_path()) {
        break;
      }
      folder = folder.parent_path();
    }
  }
  return paths;
}

}  // namespace memprof::symbols
