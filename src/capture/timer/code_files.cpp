#include "timer/code_files.h"

#include <algorithm>
#include <ranges>
#include <string>
#include <utility>

#include "memprof/symbols/binary.h"

namespace memprof::capture {
namespace {

constexpr std::string_view kVdsoName = "[vdso]";
// A compiler is caught at new places for hours, and any rule is quick to work out again.
constexpr std::size_t kMostRulesKept = 1 << 16;

class ElfImage final : public decode::CodeImage {
 public:
  ElfImage(symbols::ElfFile file, const symbols::FrameTable& frames)
      : file_(std::move(file)), frames_(frames) {}

  // Whatever the headers claim, these add up to no more than twice the file.
  std::vector<Segment> segments() const override {
    std::vector<Segment> segments;
    std::uint64_t bytes_left = 2 * file_.stamp().size;
    for (const symbols::Segment& segment : file_.segments()) {
      const std::uint64_t size = std::min(segment.file_size, bytes_left);
      bytes_left -= size;
      segments.push_back({{segment.address, segment.address + size}, segment.executable});
    }
    return segments;
  }

  std::vector<std::byte> read(std::uint64_t address, std::uint64_t size) const override {
    return file_.read(address, size);
  }

  // Symbols cost more to load than unwind entries, and few binaries need them (those of Go do).
  std::optional<AddressRange> function_at(std::uint64_t address) override {
    if (const auto bounds = frames_.find(address)) {
      return AddressRange{bounds->start, bounds->end};
    }
    if (!names_) {
      names_.emplace(symbols::BinaryFiles{.image = file_});
    }
    if (const auto symbol = names_->functions().find(address)) {
      return AddressRange{symbol->start, symbol->start + symbol->size};
    }
    return std::nullopt;
  }

 private:
  symbols::ElfFile file_;
  const symbols::FrameTable& frames_;
  std::optional<symbols::Binary> names_;
};

}  // namespace

bool has_code_of_file(const abi::MmapRecord& mapping) {
  const std::string& path = mapping.path;
  const bool is_anonymous = !path.starts_with('/') || path.starts_with("//anon") ||
                            path.starts_with("/dev/zero") || path.starts_with("/anon_hugepage");
  return (mapping.prot & abi::kProtWrite) == 0 && (!is_anonymous || path == kVdsoName);
}

MappedCode* CodeFiles::code_of(ExecutableMapping& mapping, std::uint32_t pid) {
  if (!mapping.code) {
    mapping.code = has_code_of_file(mapping.record) ? open(mapping.record, pid) : nullptr;
  }
  return mapping.code->get();
}

std::shared_ptr<MappedCode> CodeFiles::open(const abi::MmapRecord& mapping, std::uint32_t pid) {
  if (mapping.path != kVdsoName) {
    auto file = files_.open(mapping, pid);
    return file ? share(std::move(*file)) : nullptr;
  }
  if (mapping.start <= UINT32_MAX) {
    return nullptr;  // an x32 process, whose vdso is not ours
  }
  if (!vdso_) {
    auto file = symbols::own_vdso();
    vdso_ = file ? std::make_shared<MappedCode>(std::move(*file)) : nullptr;
  }
  return vdso_;
}

std::shared_ptr<MappedCode> CodeFiles::share(symbols::ElfFile file) {
  const auto known = std::ranges::find(recent_, file.stamp(), &MappedCode::stamp);
  if (known != recent_.end()) {
    std::rotate(known, known + 1, recent_.end());
    return recent_.back();
  }
  forget_idle_files();
  return recent_.emplace_back(std::make_shared<MappedCode>(std::move(file)));
}

// The file that passes the limit stays, or a large compiler would be read again for each source.
void CodeFiles::forget_idle_files() {
  std::size_t kept = 0;
  std::uint64_t kept_bytes = 0;
  for (std::shared_ptr<MappedCode>& code : std::views::reverse(recent_)) {
    if (code.use_count() != 1) {
      continue;
    }
    if (kept < kIdleFilesKept && kept_bytes < idle_bytes_kept_) {
      ++kept;
      kept_bytes += code->loaded_bytes();
    } else {
      code.reset();
    }
  }
  std::erase(recent_, nullptr);
}

MappedCode::MappedCode(symbols::ElfFile file) : file_(std::move(file)), frames_(file_) {
  if (const auto set = decode::instruction_set_of(file_.is_64_bit(), file_.machine())) {
    finder_.emplace(*set, std::make_unique<ElfImage>(file_, frames_));
  }
}

std::uint64_t MappedCode::loaded_bytes() const {
  std::uint64_t bytes = 0;
  for (const symbols::Segment& segment : file_.segments()) {
    bytes += std::min(segment.file_size, file_.stamp().size);
  }
  return bytes;
}

unwind::FrameRule MappedCode::rule_at(std::uint64_t file_offset) {
  if (rules_.size() >= kMostRulesKept) {
    rules_ = {};
  }
  return rules_.get(file_offset, [&] {
    const auto address = file_.address_at_offset(file_offset);
    return address ? symbols::frame_rule_at(file_, frames_, *address) : unwind::FrameRule{};
  });
}

decode::RebuiltAccess MappedCode::rebuild(std::uint64_t file_offset, std::uint64_t ip,
                                          Bytes registers) {
  if (!finder_) {
    return {.ip = ip, .gap = decode::TimerGap::kUnsupported};
  }
  const auto address = file_.address_at_offset(file_offset);
  if (!address) {
    return {.ip = ip, .gap = decode::TimerGap::kNoFunction};
  }
  return finder_->rebuild(*address, ip, registers);
}

}  // namespace memprof::capture
