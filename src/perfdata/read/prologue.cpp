#include <bitset>
#include <map>

#include <fmt/core.h>

#include "description.h"
#include "notes/note_codec.h"
#include "record_reader.h"

namespace memprof::perfdata {
namespace {

using abi::RecordType;

constexpr std::uint64_t kUpdateEventName = 2;

class PrologueReader {
 public:
  PrologueReader(const InputFile& file, Description& description)
      : file_(file), description_(description), reader_(file, description.data) {}

  void run() {
    auto record = reader_.next();
    for (; record && record->type() != RecordType::kSample && !is_compressed(*record);
         record = reader_.next()) {
      if (!take(*record)) {
        throw file_.damage(reader_.offset(), "the description of the recording is malformed");
      }
    }
    description_.compressed = record && is_compressed(*record);
    for (Event& event : description_.events) {
      if (!event.ids.empty() && names_by_id_.contains(event.ids.front())) {
        event.name = names_by_id_.extract(event.ids.front()).mapped();
      }
    }
    // A pipe has no header to give its length, so ours say where they end.
    if (description_.is_pipe && has_our_notes_ && !ends_with_end_note()) {
      description_.cut = true;
    }
  }

 private:
  // False if the record is malformed.
  bool take(abi::RecordView record) {
    switch (record.type()) {
      case RecordType::kAttr:
        return !description_.is_pipe || take_attr(record);
      case RecordType::kFeature:
        return take_feature(record.body());
      case RecordType::kBuildId:
        return read_feature(static_cast<std::uint64_t>(Feature::kBuildIds), record.bytes(),
                            description_);
      case RecordType::kEventUpdate:
        take_event_update(record);
        return true;
      case RecordType::kMemprofNote:
        return take_note(record);
      default:
        return true;
    }
  }

  bool take_attr(abi::RecordView record) {
    if (description_.events.size() == kMostEvents) {
      throw file_.damage(reader_.offset(),
                         fmt::format("it has more events than the limit of {}", kMostEvents));
    }
    return read_attr_record(record, description_);
  }

  // No recorder repeats a feature, and repeats would each get the whole of its limits.
  bool take_feature(Bytes body) {
    ByteCursor cursor(body);
    const auto bit = cursor.read<std::uint64_t>();
    if (cursor.ok() && bit < kFeatureBits && !features_seen_.test(bit)) {
      features_seen_.set(bit);
      if (!read_feature(bit, cursor.rest(), description_)) {
        description_.warnings.push_back(bad_feature_warning(file_, reader_.offset(), bit));
      }
    }
    return cursor.ok();
  }

  void take_event_update(abi::RecordView record) {
    ByteCursor cursor(record.body());
    const auto [what, id] = cursor.read<std::array<std::uint64_t, 2>>();
    if (what == kUpdateEventName) {
      names_by_id_[id] = text_before_nul(cursor.rest());
    }
  }

  bool take_note(abi::RecordView record) {
    if (!read_note(record, description_.notes)) {
      return false;
    }
    has_our_notes_ |= description_.notes.settings.has_value();
    const auto feature = feature_in_note(record);
    return !feature || take_feature(*feature);
  }

  bool ends_with_end_note() const {
    return is_end_note(file_.read({file_.size() - kEndNoteSize, kEndNoteSize}));
  }

  const InputFile& file_;
  Description& description_;
  RecordReader reader_;
  std::bitset<kFeatureBits> features_seen_;
  std::map<std::uint64_t, std::string> names_by_id_;
  bool has_our_notes_ = false;
};

}  // namespace

void read_prologue(const InputFile& file, Description& description) {
  PrologueReader(file, description).run();
}

}  // namespace memprof::perfdata
