#include "memprof/perfdata/recording.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include <fmt/core.h>

#include "description.h"
#include "inflate.h"
#include "note_codec.h"
#include "parallel_scan.h"
#include "record_reader.h"

namespace memprof::perfdata {
namespace {

using abi::RecordType;

constexpr std::uint64_t kUpdateEventName = 2;

bool read_feature_record(Bytes body, Description& description) {
  ByteCursor cursor(body);
  const auto bit = cursor.read<std::uint64_t>();
  return cursor.ok() && read_feature(bit, cursor.rest(), description);
}

void read_event_update(abi::RecordView record, std::vector<Event>& events) {
  ByteCursor cursor(record.body());
  if (cursor.read<std::uint64_t>() != kUpdateEventName) {
    return;
  }
  const auto id = cursor.read<std::uint64_t>();
  for (Event& event : events) {
    if (!event.ids.empty() && event.ids.front() == id) {
      event.name = text_before_nul(cursor.rest());
    }
  }
}

// False if the record is malformed.
bool read_prologue_record(abi::RecordView record, Description& description) {
  switch (record.type()) {
    case RecordType::kAttr:
      return !description.is_pipe || read_attr_record(record, description);
    case RecordType::kFeature:
      return read_feature_record(record.body(), description);
    case RecordType::kBuildId:
      return read_feature(static_cast<std::uint64_t>(Feature::kBuildIds), record.bytes(),
                          description);
    case RecordType::kEventUpdate:
      read_event_update(record, description.events);
      return true;
    case RecordType::kMemprofNote: {
      const auto feature = feature_in_note(record);
      return read_note(record, description.notes) &&
             (!feature || read_feature_record(*feature, description));
    }
    default:
      return true;
  }
}

// Takes in what precedes the first sample. True if the samples are compressed.
bool read_prologue(const InputFile& file, Description& description) {
  RecordReader reader(file, description.data);
  for (auto record = reader.next(); record && record->type() != RecordType::kSample;
       record = reader.next()) {
    if (is_compressed(*record)) {
      return true;
    }
    if (!read_prologue_record(*record, description)) {
      throw file.damage(reader.offset(), "the description of the recording is malformed");
    }
  }
  return false;
}

// `perf record --threads` writes a folder: "data" describes the records in "data.0" and so on.
std::vector<std::string> numbered_parts(const std::string& first) {
  std::vector<std::string> parts;
  std::error_code ignored;
  while (std::filesystem::exists(fmt::format("{}.{}", first, parts.size()), ignored)) {
    parts.push_back(fmt::format("{}.{}", first, parts.size()));
  }
  return parts;
}

}  // namespace

struct Recording::Contents {
  std::string name;
  std::uint64_t stored_size = 0;
  InputFile records;  // the file itself, or its records inflated
  Description description;
};

Recording::Recording(const std::string& path, const Progress& progress) {
  std::error_code ignored;
  const bool is_folder = path != "-" && std::filesystem::exists(path + "/data", ignored);
  InputFile file = InputFile::open(is_folder ? path + "/data" : path, progress);
  Description description = read_file_header(file);
  const bool compressed = read_prologue(file, description);
  if (description.events.empty()) {
    throw file.damage(description.data.offset, "no event is described before the samples");
  }
  if (!EventSet::distinguishable(description.events)) {
    throw file.damage(description.data.offset, "the samples do not say which event they are of");
  }
  for (Event& event : description.events) {
    event.name =
        event.name.empty() ? default_event_name(event.attr, description.features) : event.name;
  }
  event_set_.emplace(description.events);

  std::string name = file.name();
  const std::uint64_t stored_size = file.size();
  const auto parts = is_folder ? numbered_parts(path + "/data") : std::vector<std::string>();
  if (compressed || !parts.empty()) {
    InputFile plain = InputFile::temporary("the inflated data of " + name);
    description.cut |= !append_inflated(file, description.data, plain, progress);
    for (const std::string& part_path : parts) {
      const InputFile part = InputFile::open(part_path, progress);
      description.cut |= !append_inflated(part, {0, part.size()}, plain, progress);
    }
    description.data = {0, plain.size()};
    file = std::move(plain);
  }
  contents_ = std::make_unique<Contents>(
      Contents{std::move(name), stored_size, std::move(file), std::move(description)});
}

Recording::~Recording() = default;

const std::string& Recording::name() const { return contents_->name; }

const std::vector<Event>& Recording::events() const { return contents_->description.events; }

const Features& Recording::features() const { return contents_->description.features; }

const std::optional<CaptureSettings>& Recording::settings() const {
  return contents_->description.notes.settings;
}

ScanResult Recording::scan(const Scan& scan) const {
  const Description& description = contents_->description;
  const ScanResult result = scan_records(contents_->records, description.data, scan);
  const bool may_be_cut = description.is_pipe || description.cut || description.unfinished;
  if (!may_be_cut && result.end != description.data.offset + description.data.size) {
    throw damage(result.end, "a record runs past the end of the data");
  }
  return result;
}

std::vector<std::string> Recording::warnings(const ScanResult& scanned) const {
  const Description& description = contents_->description;
  std::vector<std::string> warnings = description.warnings;
  if (description.unfinished) {
    warnings.push_back(fmt::format(
        "{} was never finished: its recorder was killed or is still running. Every whole sample "
        "up to byte {} is used",
        name(), contents_->stored_size));
  } else if (description.cut || scanned.end != description.data.offset + description.data.size) {
    warnings.push_back(
        fmt::format("{} is cut short at byte {}. Every whole sample before that is used", name(),
                    contents_->stored_size));
  }
  return warnings;
}

std::size_t Recording::read(std::uint64_t offset, std::span<std::byte> into) const {
  return contents_->records.read(offset, into);
}

Error Recording::damage(std::uint64_t offset, const std::string& what) const {
  return contents_->records.damage(offset, what);
}

}  // namespace memprof::perfdata
