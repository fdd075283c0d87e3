#include "timer/mapped_code.h"

#include <algorithm>
#include <utility>

#include "memprof/symbols/binary.h"
#include "memprof/symbols/frame_table.h"

namespace memprof::capture {
namespace {

class ElfImage final : public decode::CodeImage {
 public:
  explicit ElfImage(const symbols::ElfFile& file) : file_(file), frames_(file) {}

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
  symbols::FrameTable frames_;
  std::optional<symbols::Binary> names_;
};

}  // namespace

MappedCode::MappedCode(symbols::ElfFile file) : file_(std::move(file)) {
  if (const auto set = decode::instruction_set_of(file_.is_64_bit(), file_.machine())) {
    finder_.emplace(*set, std::make_unique<ElfImage>(file_));
  }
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
