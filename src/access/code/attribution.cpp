#include "memprof/access/attribution.h"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include <fmt/format.h>

#include "code/jit_code.h"

namespace memprof::access {
namespace {

using timeline::kNone;
using timeline::Mapping;

constexpr std::string_view kKernelName = "[kernel.kallsyms]";
constexpr std::string_view kMemfd = "/memfd:";
constexpr int kMostPartsOfBss = 8;

bool may_be_binary(std::string_view path) {
  return path == "[vdso]" ||
         (path.starts_with('/') && !is_anonymous(path) && !path.starts_with("/SYSV"));
}

// By file. A memfd may hold generated code or a library, and only a loader maps data from it too.
std::vector<bool> files_loaded_with_data(const timeline::Timeline& timeline) {
  std::vector<bool> loaded(timeline.files().size());
  for (const Mapping& data : timeline.mappings()) {
    for (const std::uint32_t code : {data.code_before, data.code_after}) {
      if (code != kNone && !data.shared && !timeline.mappings()[code].shared) {
        loaded[data.file] = loaded[timeline.mappings()[code].file] = true;
      }
    }
  }
  return loaded;
}

std::string dso_name(const std::string& path, bool in_kernel, bool is_shared) {
  if (is_anonymous(path)) {
    return is_shared ? "[shared anon]" : "[anon]";
  }
  if (path.starts_with("/SYSV")) {
    return "[shared SysV]";
  }
  if (path.starts_with(kKernelName)) {
    return std::string(kKernelName);
  }
  std::string name(abi::without_deleted_mark(path));
  name.erase(0, !path.starts_with('/') ? 0 : path.starts_with(kMemfd) ? 1 : name.rfind('/') + 1);
  if (const std::size_t suffix = name.find(".ko"); in_kernel && suffix != std::string::npos) {
    name = "[" + name.substr(0, suffix) + "]";
    std::ranges::replace(name, '-', '_');
  }
  return is_shared && !shared_memory_name(path).empty() ? "[shared " + name + "]" : name;
}

std::string build_id_of(const perfdata::Features& features, const std::string& path) {
  const auto found = features.build_ids.find(path);
  return found != features.build_ids.end() ? found->second : "";
}

// A rebuilt file often gets the inode of the one that it replaces. So without a build id, it is
// known to be the same only while the same process has it.
std::string identity_of(const timeline::MappedFile& file, const std::string& build_id) {
  return build_id.empty() ? fmt::format("{} {} {} {}", file.pid, file.device, file.inode, file.path)
                          : fmt::format("{} {}", build_id, file.path);
}

bool is_this_machine(const perfdata::Recording& recording, const SymbolSearch& search) {
  const auto& settings = recording.settings();
  return (settings && !search.boot_id.empty() && settings->boot_id == search.boot_id) ||
         (!search.hostname.empty() && recording.features().hostname == search.hostname);
}

// Whether `mapping` shows a segment of the file, if that is loaded with this bias.
bool shows_segment(const symbols::ElfFile& image, const Mapping& mapping, std::uint64_t bias) {
  return std::ranges::any_of(image.segments(), [&](const symbols::Segment& segment) {
    return segment.address - segment.file_offset == mapping.start - bias - mapping.file_offset &&
           segment.address + bias < mapping.end;
  });
}

// Whether a loader would map the zeros of a segment from this ELF address on. They follow the last
// page that comes from the file, and a segment that is all .bss has no such page.
bool is_start_of_bss(const symbols::Segment& segment, std::uint64_t address) {
  constexpr auto kPageSizes = std::to_array<std::uint64_t>({4 << 10, 16 << 10, 64 << 10});
  return address < segment.address + segment.memory_size &&
         segment.file_size < segment.memory_size &&
         std::ranges::any_of(
             kPageSizes,
             [&](std::uint64_t page) {
               return address == round_up(segment.address + segment.file_size, page) ||
                      (segment.file_size == 0 && address == segment.address / page * page);
             });
}

}  // namespace

bool is_anonymous(std::string_view path) {
  constexpr auto kPrefixes =
      std::to_array<std::string_view>({"//anon", "/dev/zero", "/anon_hugepage"});
  return path.empty() ||
         std::ranges::any_of(kPrefixes, [&](auto prefix) { return path.starts_with(prefix); });
}

std::string shared_memory_name(std::string_view path) {
  path = abi::without_deleted_mark(path);
  if (is_anonymous(path)) {
    return "shared anonymous mapping";
  }
  if (path.starts_with("/SYSV")) {
    return "System V shared memory";
  }
  if (path.starts_with(kMemfd)) {
    return "shared memory " + std::string(path.substr(1));
  }
  const bool is_in_memory = path.starts_with("/dev/shm/") || path.starts_with("/dev/hugepages/") ||
                            path.starts_with("[anon_shmem:");
  return is_in_memory ? "shared memory " + std::string(path) : "";
}

Attribution::Attribution(Profile& profile, SymbolSearch search, NamePool& names)
    : timeline_(profile.timeline()),
      deferred_chains_(profile.history().deferred_chains),
      recording_(profile.recording()),
      features_(profile.recording().features()),
      search_(std::move(search)),
      names_(names),
      from_this_machine_(is_this_machine(profile.recording(), search_)),
      narrow_kernel_(features_.architecture.ends_with("86") ||
                     features_.architecture.starts_with("armv")),
      kernel_(add_kernel()),
      files_(timeline_.files().size()),
      unmapped_{nullptr, names.hint("[unknown]"), names.hint("in no known mapping")},
      unmapped_in_kernel_{&kernel_, names.name("[kernel]"), names.hint("in [kernel]")},
      jit_{nullptr, names.name("[JIT]"), names.hint("in [JIT]")},
      guest_{nullptr, names.name("[guest]"), names.hint("in [guest]")},
      jit_code_(std::make_unique<JitCode>(profile, search_, from_this_machine_,
                                          std::bind_front(&Attribution::add_module, this))) {
  const std::vector<bool> has_data = files_loaded_with_data(timeline_);
  for (const Mapping& mapping : timeline_.mappings()) {
    if (files_[mapping.file].dso == kNoName) {
      files_[mapping.file] = describe_file(mapping, has_data[mapping.file]);
    }
  }
}

Attribution::~Attribution() = default;

Module& Attribution::add_module(Module::Source source) {
  source.cache = search_.cache.get();
  return modules_.emplace_back(std::move(source), static_cast<std::uint32_t>(modules_.size()),
                               names_);
}

Module& Attribution::add_kernel() {
  const std::string name(kKernelName);
  symbols::RecordedKernel kernel{
      .build_id = build_id_of(features_, name),
      .from_this_machine =
          from_this_machine_ && features_.kernel_release == search_.kernel_release};
  for (const Mapping& mapping : timeline_.mappings()) {
    const timeline::MappedFile& file = timeline_.files()[mapping.file];
    if (timeline_.is_in_kernel(mapping) && file.path.starts_with(name) && file.path != name) {
      kernel.reference_symbol = file.path.substr(name.size());
      kernel.reference_address = mapping.file_offset;
      kernel.build_id = file.build_id.empty() ? kernel.build_id : file.build_id;
    }
  }
  return add_module({name, name, false,
                     [this, kernel] { return symbols::locate_kernel(kernel, search_.paths); },
                     kernel.build_id, name});
}

Attribution::FileFacts Attribution::describe_file(const Mapping& first, bool has_data) {
  const timeline::MappedFile& file = timeline_.files()[first.file];
  const bool in_kernel = timeline_.is_in_kernel(first);
  const std::string name = dso_name(file.path, in_kernel, first.shared);
  FileFacts facts{in_kernel ? &kernel_ : nullptr, names_.name(name), names_.hint("in " + name)};
  if (in_kernel && name.starts_with('[') && name != kKernelName) {
    facts.module = &add_kernel_module(first, name);
  }
  const bool is_plain_memfd = file.path.starts_with(kMemfd) && file.build_id.empty() && !has_data;
  if (!in_kernel && may_be_binary(file.path) && !is_plain_memfd) {
    const std::string build_id =
        file.build_id.empty() ? build_id_of(features_, file.path) : file.build_id;
    const auto locate = [this, &file, build_id] {
      return symbols::locate_binary(
          {.path = file.path,
           .build_id = build_id,
           .pid = file.pid,
           .from_this_machine = from_this_machine_,
           .inode = file.inode != 0 ? std::optional(file.inode) : std::nullopt,
           .recording_ended = search_.recording_modified},
          search_.paths);
    };
    facts.module =
        &add_module({file.path, name, true, locate, build_id, identity_of(file, build_id)});
  }
  return facts;
}

Module& Attribution::add_kernel_module(const Mapping& mapping, const std::string& name) {
  const timeline::MappedFile& file = timeline_.files()[mapping.file];
  const symbols::RecordedModule module{
      .name = name,
      .path = file.path,
      .build_id = file.build_id.empty() ? build_id_of(features_, file.path) : file.build_id,
      .kernel_release = features_.kernel_release,
      .addresses = {mapping.start, mapping.end}};
  const auto locate = [this, module] {
    kernel_.binary();
    return symbols::locate_kernel_module(module, *kernel_.search_result(), search_.paths);
  };
  return add_module({name, name, false, locate, module.build_id, name});
}

Region Attribution::kernel_region(std::uint64_t address, std::uint64_t clock) {
  const timeline::Found found = timeline_.find_in_kernel(address, clock);
  const FileFacts& facts =
      found.index != kNone ? files_[timeline_.mappings()[found.index].file] : unmapped_in_kernel_;
  return {found.addresses, found.times, facts.module, 0, facts.dso, facts.hint};
}

Region Attribution::code_region(std::uint64_t owner, std::uint64_t address, std::uint64_t clock) {
  if (owner == kKernel) {
    return kernel_region(address, clock);
  }
  if (owner == kGuest) {
    return {.dso = guest_.dso, .hint = guest_.hint};
  }
  const auto pid = static_cast<std::uint32_t>(owner);
  const timeline::Found found = timeline_.find(pid, address, clock);
  if (found.index == kNone || !timeline_.mappings()[found.index].executable) {
    return {found.addresses, found.times, nullptr, 0, unmapped_.dso, unmapped_.hint};
  }
  const Mapping& mapping = timeline_.mappings()[found.index];
  const FileFacts& file = files_[mapping.file];
  if (file.module == nullptr) {
    const std::string& path = timeline_.files()[mapping.file].path;
    const FileFacts& shown = is_anonymous(path) || path.starts_with(kMemfd) ? jit_ : file;
    Region region{found.addresses, found.times, nullptr, 0, shown.dso, shown.hint};
    jit_code_->narrow(region, pid, address, clock);
    return region;
  }
  return {found.addresses, found.times, file.module, mapping.start - mapping.file_offset,
          file.dso,        file.hint};
}

// A file's data is named only where the file was loaded to be run: its code says with what bias,
// and this mapping must then show one of its segments. A file that is merely read has no code.
std::optional<Attribution::Image> Attribution::image_of(const Mapping& mapping) {
  const auto itself = static_cast<std::uint32_t>(&mapping - timeline_.mappings().data());
  for (const std::uint32_t index :
       {mapping.executable ? itself : mapping.code_before, mapping.code_after}) {
    if (index == kNone) {
      continue;
    }
    const Mapping& code = timeline_.mappings()[index];
    Module* const module = files_[code.file].module;
    const symbols::ElfFile* const image = module != nullptr ? module->image() : nullptr;
    if (image == nullptr) {
      continue;
    }
    for (const symbols::Segment& text : image->segments()) {
      const std::uint64_t bias = code.start - code.file_offset - (text.address - text.file_offset);
      if (text.executable && shows_segment(*image, mapping, bias)) {
        return Image{code.file, bias};
      }
    }
  }
  return std::nullopt;
}

// The part of .bss that does not fit in a segment's last page is anonymous memory right after it.
// If .bss is a segment of its own, a gap may come first. Either way the memory must start just
// where a loader would have put it for the nearest file below.
std::optional<Attribution::Image> Attribution::image_with_bss_in(const Mapping& anonymous) {
  std::uint64_t start = anonymous.start;
  const Mapping* below = timeline_.mapping_below(anonymous);
  // madvise splits a .bss, and one reading of the maps then has all the parts.
  for (int parts = 1; parts < kMostPartsOfBss && below != nullptr && below->end == start &&
                      below->time == anonymous.time && files_[below->file].module == nullptr;
       ++parts) {
    start = below->start;
    below = timeline_.mapping_below(*below);
  }
  std::optional<Image> image = below != nullptr ? image_of(*below) : std::nullopt;
  if (!image) {
    return std::nullopt;
  }
  std::uint64_t end = 0;
  for (const symbols::Segment& segment : files_[image->file].module->image()->segments()) {
    const std::uint64_t first = segment.address + image->bias;
    const bool adjoins = end != 0 && segment.file_size == 0 && first < anonymous.end;
    if (adjoins || is_start_of_bss(segment, start - image->bias)) {
      end = first + segment.memory_size;
    }
  }
  image->bss = {start, end - 1};
  return end > anonymous.start ? image : std::nullopt;
}

Region Attribution::data_region(std::uint64_t owner, std::uint64_t address, std::uint64_t clock) {
  if (owner == kKernel || owner == kGuest) {
    return code_region(owner, address, clock);
  }
  const timeline::Found found = timeline_.find(static_cast<std::uint32_t>(owner), address, clock);
  const Mapping* const mapping =
      found.index != kNone ? &timeline_.mappings()[found.index] : nullptr;
  const FileFacts& file = mapping != nullptr ? files_[mapping->file] : unmapped_;
  Region region{found.addresses, found.times, nullptr, 0, file.dso, file.hint};
  if (mapping == nullptr) {
    return region;
  }
  if (mapping->shared && file.module == nullptr) {
    return region;
  }
  const auto image = file.module != nullptr ? image_of(*mapping) : image_with_bss_in(*mapping);
  if (image && file.module == nullptr) {
    if (address > image->bss.last) {
      region.addresses.narrow_to({.first = image->bss.last + 1});
      return region;
    }
    region.addresses.narrow_to({.last = image->bss.last});
  }
  if (image) {
    const FileFacts& loaded = files_[image->file];
    return {region.addresses, region.times, loaded.module, image->bias, loaded.dso, loaded.hint};
  }
  return region;
}

std::map<std::string, symbols::Located> Attribution::missing_symbols() const {
  std::map<std::string, symbols::Located> missing;
  for (const Module& module : modules_) {
    if (const symbols::Located* const result = module.search_result();
        result != nullptr && !result->cause.empty()) {
      missing.emplace((result->binary ? "some of " : "") + module.path(), *result);
    }
  }
  jit_code_->add_missing_symbols(missing);
  return missing;
}

std::map<std::string, std::vector<symbols::DebugFault>> Attribution::debug_faults() const {
  std::map<std::string, std::vector<symbols::DebugFault>> all;
  for (const Module& module : modules_) {
    const symbols::Located* const result = module.search_result();
    if (result != nullptr && result->binary) {
      if (auto faults = result->binary->debug_faults(); !faults.empty()) {
        all.emplace(module.path(), std::move(faults));
      }
    }
  }
  return all;
}

}  // namespace memprof::access
