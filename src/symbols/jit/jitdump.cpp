#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>

#include "memprof/base/bytes.h"
#include "memprof/symbols/jit_formats.h"

// A jitdump is a header and then records, each with a kind, a size and a time. A load gives a
// function's address, name and code. Its lines come in a record before it. A move names the
// function by the index that its load gave.
namespace memprof::symbols {
namespace {

struct DumpHeader {
  static constexpr std::uint32_t kMagic = 0x4a695444;
  static constexpr std::uint32_t kPaddingOfV8 = 0xdeadbeef;
  static constexpr std::uint64_t kHasCounterTimes = 1;

  std::uint32_t magic;
  std::uint32_t version;
  std::uint32_t size;
  std::uint32_t machine;
  std::uint32_t padding;
  std::uint32_t pid;
  std::uint64_t time;
  std::uint64_t flags;
};

struct DumpRecord {
  enum Kind : std::uint32_t { kLoad = 0, kMove = 1, kLines = 2 };  // NOLINT(performance-enum-size)

  std::uint32_t kind;
  std::uint32_t size;
  std::uint64_t time;
};

struct LoadFields {
  std::uint32_t pid;
  std::uint32_t tid;
  std::uint64_t mapped_at;
  std::uint64_t address;
  std::uint64_t size;
  std::uint64_t index;
};

struct MoveFields {
  std::uint32_t pid;
  std::uint32_t tid;
  std::uint64_t mapped_at;
  std::uint64_t old_address;
  std::uint64_t address;
  std::uint64_t size;
  std::uint64_t index;
};

struct LineFields {
  std::uint64_t address;
  std::uint32_t number;
  std::uint32_t column;
};

constexpr std::size_t kLongestJitName = 4096;
constexpr std::size_t kLongestLineRecord = 4 << 20;
// V8 gives a line the address that it would have behind an ELF header, where perf once put code.
constexpr std::uint64_t kLineShiftOfV8 = 64;

class DumpParser {
 public:
  DumpParser(std::uint64_t file_size, const ReadAtOffset& read)
      : file_size_(file_size), read_(read) {}

  JitDump run() && {
    if (const auto first_record = read_header()) {
      read_records(*first_record);
    }
    std::ranges::stable_sort(dump_.loads, {}, &JitDump::Load::time);
    dump_.functions = {std::move(functions_),
                       std::make_shared<const std::string>(std::move(names_))};
    return std::move(dump_);
  }

 private:
  template <typename Fields>
  std::optional<Fields> read_at(std::uint64_t offset) const {
    const std::vector<std::byte> bytes = read_(offset, sizeof(Fields));
    return bytes.size() == sizeof(Fields) ? std::optional(load<Fields>(bytes.data()))
                                          : std::nullopt;
  }

  std::optional<std::uint64_t> read_header() {
    const auto header = read_at<DumpHeader>(0);
    if (!header) {
      dump_.damage = file_size_ == 0 ? "is empty" : "ends within its header";
    } else if (header->magic != DumpHeader::kMagic || header->size < sizeof(DumpHeader) ||
               header->size > file_size_) {
      dump_.damage = "is not a little-endian jitdump";
    } else if (header->version > 2) {
      dump_.damage =
          fmt::format("has version {} of the format, which is not known", header->version);
    } else {
      dump_.pid = header->pid;
      dump_.has_monotonic_times = (header->flags & DumpHeader::kHasCounterTimes) == 0;
      line_shift_ = header->padding == DumpHeader::kPaddingOfV8 ? kLineShiftOfV8 : 0;
      return header->size;
    }
    return std::nullopt;
  }

  void read_records(std::uint64_t offset) {
    // No compiler makes so large a function, so a larger record is not one that is still to come.
    constexpr std::uint64_t kLongestUnfinishedRecord = 16 << 20;
    while (offset < file_size_) {
      const auto record = read_at<DumpRecord>(offset);
      if (!record ||
          (record->size > file_size_ - offset && record->size <= kLongestUnfinishedRecord)) {
        dump_.damage = fmt::format("ends within the record at byte {}", offset);
        return;
      }
      if (record->size < sizeof(DumpRecord) || record->size > file_size_ - offset ||
          !take(*record, offset + sizeof(DumpRecord), record->size - sizeof(DumpRecord))) {
        dump_.damage = fmt::format("has a malformed record at byte {}", offset);
        dump_.lacks_later_loads = true;
        return;
      }
      offset += record->size;
    }
  }

  bool take(const DumpRecord& record, std::uint64_t offset, std::uint64_t size) {
    switch (record.kind) {
      case DumpRecord::kLoad:
        return take_load(record.time, offset, size);
      case DumpRecord::kMove:
        return size >= sizeof(MoveFields) && take_move(record.time, offset);
      case DumpRecord::kLines:
        take_lines(read_(offset, size <= kLongestLineRecord ? size : 0));
        return true;
      default:
        return true;
    }
  }

  bool take_load(std::uint64_t time, std::uint64_t offset, std::uint64_t size) {
    const std::vector<std::byte> bytes =
        read_(offset, std::min(size, sizeof(LoadFields) + kLongestJitName));
    ByteCursor cursor(bytes);
    const auto code = cursor.read<LoadFields>();
    const std::string_view name = text_before_nul(cursor.rest());
    if (!cursor.ok() || code.size >= size - sizeof code ||
        name.size() >= size - sizeof code - code.size || code.size > ~code.address) {
      return false;
    }
    const std::uint64_t place = offset + size - code.size;
    dump_.loads.push_back({time, {code.address, code.address + code.size}, place});
    by_index_[code.index] = {place, code.size};
    if (!name.empty()) {
      functions_.push_back({place, code.size, names_.size()});
      names_.append(name).push_back('\0');
    }
    place_lines(code, place);
    return true;
  }

  bool take_move(std::uint64_t time, std::uint64_t offset) {
    const auto move = read_at<MoveFields>(offset);
    if (!move || move->size > ~move->address || move->size > ~move->old_address) {
      return false;
    }
    const auto known = by_index_.find(move->index);
    const bool is_known = known != by_index_.end() && known->second.size == move->size;
    dump_.loads.push_back({time, {move->old_address, move->old_address + move->size}});
    dump_.loads.push_back({time,
                           {move->address, move->address + move->size},
                           is_known ? std::optional(known->second.place) : std::nullopt});
    return true;
  }

  // Lines that make no sense are left out, and cost the function nothing else.
  void take_lines(Bytes bytes) {
    ByteCursor cursor(bytes);
    const auto address = cursor.read<std::uint64_t>();
    const auto count = cursor.read<std::uint64_t>();
    std::vector<JitDump::Line> lines;
    while (cursor.ok() && lines.size() < count) {
      const auto line = cursor.read<LineFields>();
      const std::string_view file = text_before_nul(cursor.rest());
      cursor.take(file.size() + 1);
      const bool repeats_file = file == "\xff" && !lines.empty();
      lines.push_back({line.address - address - line_shift_,
                       repeats_file ? lines.back().file : number_of(file), line.number});
    }
    if (cursor.ok()) {
      waiting_lines_[address] = std::move(lines);
    }
  }

  std::uint32_t number_of(std::string_view file) {
    const auto [entry, is_new] = file_numbers_.try_emplace(
        std::string(file), static_cast<std::uint32_t>(dump_.files.size()));
    if (is_new) {
      dump_.files.emplace_back(file);
    }
    return entry->second;
  }

  void place_lines(const LoadFields& code, std::uint64_t place) {
    auto waiting = waiting_lines_.extract(code.address);
    if (!waiting) {
      return;
    }
    std::ranges::stable_sort(waiting.mapped(), {}, &JitDump::Line::place);
    for (const JitDump::Line& line : waiting.mapped()) {
      if (line.place < code.size) {
        dump_.lines.push_back({place + line.place, line.file, line.number});
      }
    }
    dump_.lines.push_back({.place = place + code.size});
  }

  struct LoadedCode {
    std::uint64_t place;
    std::uint64_t size;
  };

  std::uint64_t file_size_;
  const ReadAtOffset& read_;
  JitDump dump_;
  std::uint64_t line_shift_ = 0;
  std::vector<SymbolTable::Entry> functions_;
  std::string names_;
  std::map<std::uint64_t, LoadedCode> by_index_;
  std::unordered_map<std::string, std::uint32_t> file_numbers_;
  // By the address of a function that is yet to be loaded. Their places count from its start.
  std::map<std::uint64_t, std::vector<JitDump::Line>> waiting_lines_;
};

}  // namespace

std::optional<SourceFrame> JitDump::line_at(std::uint64_t place) const {
  const auto next = std::ranges::upper_bound(lines, place, {}, &Line::place);
  if (next == lines.begin() || next[-1].number == 0 || files[next[-1].file].empty()) {
    return std::nullopt;
  }
  const auto function = functions.find(place);
  return SourceFrame{function ? std::string(function->name) : "", files[next[-1].file],
                     next[-1].number};
}

JitDump parse_jitdump(std::uint64_t file_size, const ReadAtOffset& read) {
  return DumpParser(file_size, read).run();
}

}  // namespace memprof::symbols
