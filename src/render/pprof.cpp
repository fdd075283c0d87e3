// The format is profile.proto of github.com/google/pprof, in gzip.

#include <zlib.h>

#include <algorithm>
#include <array>
#include <future>
#include <iosfwd>
#include <limits>
#include <map>
#include <ostream>
#include <protozero/pbf_builder.hpp>
#include <string_view>
#include <utility>

#include <tsl/robin_map.h>

#include "formats.h"
#include "memprof/base/error.h"
#include "memprof/base/text.h"

namespace memprof::render {
namespace {

constexpr int kGzipWindowBits = MAX_WBITS + 16;  // 16 asks for gzip's wrapper in place of zlib's
constexpr int kGzipMemoryLevel = 8;

// Compresses to a stream a piece at a time, while the caller makes the next. Throws Error.
class GzipWriter {
 public:
  explicit GzipWriter(std::ostream& out) : out_(out) {
    if (deflateInit2_(&stream_, Z_BEST_SPEED, Z_DEFLATED, kGzipWindowBits, kGzipMemoryLevel,
                      Z_DEFAULT_STRATEGY, ZLIB_VERSION, sizeof stream_) != Z_OK) {
      throw Error("cannot start to compress the output", "free some memory and try again");
    }
  }

  GzipWriter(const GzipWriter&) = delete;
  GzipWriter& operator=(const GzipWriter&) = delete;

  ~GzipWriter() {
    pending_ = {};  // waits for it
    deflateEnd(&stream_);
  }

  void write(std::string bytes, int flush = Z_NO_FLUSH) {
    if (pending_.valid()) {
      pending_.get();
    }
    pending_ = std::async([this, bytes = std::move(bytes), flush] { compress(bytes, flush); });
  }

  void finish() {
    write({}, Z_FINISH);
    pending_.get();
  }

 private:
  void compress(std::string_view bytes, int flush) {
    stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream_.avail_in = static_cast<uInt>(bytes.size());
    std::array<char, 1 << 16> piece;
    do {
      stream_.next_out = reinterpret_cast<Bytef*>(piece.data());
      stream_.avail_out = piece.size();
      deflate(&stream_, flush);
      out_.write(piece.data(), static_cast<std::streamsize>(piece.size() - stream_.avail_out));
    } while (stream_.avail_out == 0);
  }

  std::ostream& out_;
  z_stream stream_{};
  std::future<void> pending_;
};

using protozero::pbf_builder;

enum class ProfileField : std::uint32_t {
  kSampleType = 1,
  kSample = 2,
  kMapping = 3,
  kLocation = 4,
  kFunction = 5,
  kStringTable = 6,
  kTimeNanos = 9,
  kDurationNanos = 10,
  kPeriodType = 11,
  kPeriod = 12,
  kComment = 13,
  kDefaultSampleType = 14,
};
enum class ValueTypeField : std::uint32_t { kType = 1, kUnit };
enum class SampleField : std::uint32_t { kLocationId = 1, kValue, kLabel };
enum class LabelField : std::uint32_t { kKey = 1, kStr, kNum, kNumUnit };
enum class MappingField : std::uint32_t {
  kId = 1,
  kMemoryStart,
  kMemoryLimit,
  kFileOffset,
  kFilename,
  kBuildId,
  kHasFunctions,
  kHasFilenames,
  kHasLineNumbers,
  kHasInlineFrames,
};
enum class LocationField : std::uint32_t { kId = 1, kMappingId, kAddress, kLine };
enum class LineField : std::uint32_t { kFunctionId = 1, kLine };
enum class FunctionField : std::uint32_t { kId = 1, kName, kSystemName, kFilename };

// Each piece costs a thread.
constexpr std::size_t kPprofPieceBytes = 2 << 20;

// The format's numbers are signed. Only a damaged recording has any so large.
std::int64_t to_signed(std::uint64_t number) {
  return static_cast<std::int64_t>(
      std::min<std::uint64_t>(number, std::numeric_limits<std::int64_t>::max()));
}

// A message's fields may come in any order, so each is written as soon as it is known.
class PprofWriter {
 public:
  PprofWriter(std::ostream& out, const table::StackProfile& profile)
      : gzip_(out),
        profile_(profile),
        has_lines_(profile.mappings.size()),
        kept_labels_(profile.labels.size() + 1) {
    string_id("");
    label_keys_.push_back(string_id("event"));
    for (const table::Label& label : profile.labels) {
      label_keys_.push_back(string_id(label.name));
    }
  }

  void write() {
    write_description();
    for (std::size_t index = 0; index < profile_.locations.size(); ++index) {
      write_location(index);
      pass_on_full_piece();
    }
    for (std::size_t index = 0; index < profile_.mappings.size(); ++index) {
      write_mapping(index);
    }
    table::Stack stack;
    for (std::size_t index = 0; index < profile_.stack_count; ++index) {
      profile_.fill_stack(index, stack);
      write_sample(stack);
      pass_on_full_piece();
    }
    gzip_.write(piece_);
    gzip_.write(strings_);
    gzip_.finish();
  }

 private:
  void pass_on_full_piece() {
    for (std::string* const bytes : {&piece_, &strings_}) {
      if (bytes->size() >= kPprofPieceBytes) {
        gzip_.write(*bytes);
        bytes->clear();
      }
    }
  }

  // Protobuf's strings must be UTF-8, and pprof prints them to terminals as they are.
  std::int64_t string_id(const std::string& text) {
    const auto [entry, is_new] = string_ids_.try_emplace(text, to_signed(string_ids_.size()));
    if (is_new) {
      pbf_builder<ProfileField>(strings_).add_string(ProfileField::kStringTable, printable(text));
    }
    return entry->second;
  }

  void write_measure(ProfileField field, const table::SampleType& measure) {
    pbf_builder<ValueTypeField> type(message_, field);
    type.add_int64(ValueTypeField::kType, string_id(measure.name));
    type.add_int64(ValueTypeField::kUnit, string_id(measure.unit));
  }

  void write_description() {
    for (const table::SampleType& measure : profile_.measures) {
      write_measure(ProfileField::kSampleType, measure);
    }
    // Values are plain sums, to be scaled by nothing. Servers want a period all the same.
    write_measure(ProfileField::kPeriodType, profile_.measures.front());
    message_.add_int64(ProfileField::kPeriod, 1);
    message_.add_int64(ProfileField::kDefaultSampleType,
                       string_id(profile_.measures[profile_.chosen_measure].name));
    if (profile_.start_ns) {
      message_.add_int64(ProfileField::kTimeNanos, to_signed(*profile_.start_ns));
    }
    message_.add_int64(ProfileField::kDurationNanos, to_signed(profile_.duration_ns));
    for (const auto* const sentences : {&profile_.method, &profile_.caveats}) {
      for (const std::string& sentence : *sentences) {
        message_.add_int64(ProfileField::kComment, string_id(sentence));
      }
    }
  }

  std::uint64_t function_id(const table::SourceLine& line) {
    const std::pair key(string_id(line.function), string_id(line.file));
    const auto [entry, is_new] = function_ids_.try_emplace(key, function_ids_.size() + 1);
    if (is_new) {
      pbf_builder<FunctionField> function(message_, ProfileField::kFunction);
      function.add_uint64(FunctionField::kId, entry->second);
      // With a system name too, pprof would cut the arguments off, and overloads would merge.
      function.add_int64(FunctionField::kName, key.first);
      function.add_int64(FunctionField::kFilename, key.second);
    }
    return entry->second;
  }

  void write_location(std::size_t index) {
    const table::CodeLocation& code = profile_.locations[index];
    // A server that has the symbols of a build id names only the locations that have no line.
    const bool left_to_server =
        code.is_nameless && code.mapping && !profile_.mappings[*code.mapping].build_id.empty();
    std::vector<std::uint64_t> functions;
    for (std::size_t line = 0; line < code.lines.size() && !left_to_server; ++line) {
      functions.push_back(function_id(code.lines[line]));
    }
    pbf_builder<LocationField> location(message_, ProfileField::kLocation);
    location.add_uint64(LocationField::kId, index + 1);
    location.add_uint64(LocationField::kAddress, code.address);
    if (code.mapping) {
      location.add_uint64(LocationField::kMappingId, *code.mapping + 1);
      has_lines_[*code.mapping] = has_lines_[*code.mapping] || !code.lines.front().file.empty();
    }
    for (std::size_t depth = 0; depth < functions.size(); ++depth) {
      pbf_builder<LineField> line(location, LocationField::kLine);
      line.add_uint64(LineField::kFunctionId, functions[depth]);
      line.add_int64(LineField::kLine, code.lines[depth].line);
    }
  }

  void write_mapping(std::size_t index) {
    const table::BinaryMapping& code = profile_.mappings[index];
    pbf_builder<MappingField> mapping(message_, ProfileField::kMapping);
    mapping.add_uint64(MappingField::kId, index + 1);
    mapping.add_uint64(MappingField::kMemoryStart, code.start);
    mapping.add_uint64(MappingField::kMemoryLimit, code.end);
    mapping.add_uint64(MappingField::kFileOffset, code.file_offset);
    mapping.add_int64(MappingField::kFilename, string_id(code.path));
    mapping.add_int64(MappingField::kBuildId, string_id(code.build_id));
    // Even with no names: else pprof takes them from whatever build is at that path by then.
    mapping.add_bool(MappingField::kHasFunctions, true);
    for (const MappingField field : {MappingField::kHasFilenames, MappingField::kHasLineNumbers,
                                     MappingField::kHasInlineFrames}) {
      mapping.add_bool(field, has_lines_[index]);
    }
  }

  void append_label(std::string& bytes, std::int64_t key, const table::Cell& value) {
    if (std::holds_alternative<table::Unknown>(value)) {
      return;
    }
    pbf_builder<SampleField> sample(bytes);
    pbf_builder<LabelField> label(sample, SampleField::kLabel);
    label.add_int64(LabelField::kKey, key);
    if (const auto* const number = std::get_if<std::uint64_t>(&value)) {
      label.add_int64(LabelField::kNum, to_signed(*number));
      label.add_int64(LabelField::kNumUnit, key);  // or a zero would be taken for no label
    } else {
      label.add_int64(LabelField::kStr, string_id(plain_text(value)));
    }
  }

  template <typename MakeCell>
  void append_kept_label(std::size_t label, std::uint64_t code, MakeCell cell) {
    sample_ += kept_labels_[label].get(code, [&] {
      std::string bytes;
      append_label(bytes, label_keys_[label], cell());
      return bytes;
    });
  }

  void write_sample(table::Stack& stack) {
    for (std::uint32_t& location : stack.locations) {
      ++location;
    }
    for (std::uint64_t& value : stack.values) {
      value = static_cast<std::uint64_t>(to_signed(value));
    }
    sample_.clear();
    pbf_builder<SampleField> sample(sample_);
    sample.add_packed_uint32(SampleField::kLocationId, stack.locations.begin(),
                             stack.locations.end());
    sample.add_packed_uint64(SampleField::kValue, stack.values.begin(), stack.values.end());
    append_kept_label(0, stack.event, [&] { return profile_.events[stack.event]; });
    for (std::size_t index = 0; index < stack.labels.size(); ++index) {
      const auto cell = [&] { return profile_.labels[index].cell_of(stack.labels[index]); };
      if (profile_.labels[index].repeats) {
        append_kept_label(index + 1, stack.labels[index], cell);
      } else {
        append_label(sample_, label_keys_[index + 1], cell());
      }
    }
    message_.add_bytes(ProfileField::kSample, sample_);
  }

  GzipWriter gzip_;
  const table::StackProfile& profile_;
  std::string piece_;
  pbf_builder<ProfileField> message_{piece_};
  std::string strings_;  // apart from the piece, since they arise in the middle of its messages
  tsl::robin_map<std::string, std::int64_t> string_ids_;
  std::map<std::pair<std::int64_t, std::int64_t>, std::uint64_t> function_ids_;
  std::vector<bool> has_lines_;  // by mapping
  // The event is the first label.
  std::vector<std::int64_t> label_keys_;
  std::vector<Memo<std::string>> kept_labels_;  // encoded, by code
  std::string sample_;
};

}  // namespace

void write_pprof(std::ostream& out, const table::StackProfile& profile) {
  PprofWriter(out, profile).write();
}

}  // namespace memprof::render
