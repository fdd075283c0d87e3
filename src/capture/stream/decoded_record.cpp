#include "stream/decoded_record.h"

#include <utility>

#include "memprof/perfdata/notes.h"

namespace memprof::capture {

DecodedRecord::DecodedRecord(abi::RecordView record, const abi::SampleLayout& layout)
    : raw(record) {
  using enum abi::RecordType;
  const abi::RecordType type = record.type();
  if (type == kSample) {
    if (abi::Sample& sample = body.emplace<abi::Sample>(); layout.decode(record, sample)) {
      id.time = sample.time;
    } else {
      body = TooShort{};
    }
    return;
  }
  if (type == kMemprofNote) {
    if (perfdata::Notes notes; perfdata::read_note(record, notes) && !notes.stalls.empty()) {
      id.time = notes.stalls.front().time;
      body = std::move(notes.stalls);
    }
    return;
  }
  const auto trailer = layout.decode_trailer(record);
  id = trailer.value_or(id);
  const auto take = [&](auto decoded) {
    if (decoded && trailer) {
      body = std::move(*decoded);
    } else {
      body = TooShort{};
    }
  };
  if (type == kMmap || type == kMmap2) {
    take(abi::decode_mmap(record));
  } else if (type == kComm) {
    take(abi::decode_comm(record));
  } else if (type == kFork || type == kExit) {
    take(abi::decode_task(record));
  }
}

bool DecodedRecord::is_about_tasks() const {
  return std::holds_alternative<abi::MmapRecord>(body) ||
         std::holds_alternative<abi::CommRecord>(body) ||
         std::holds_alternative<abi::TaskRecord>(body);
}

void DecodedRecord::relocate(Bytes copy) {
  if (auto* sample = std::get_if<abi::Sample>(&body)) {
    for (Bytes* part : {&sample->callchain, &sample->user_regs, &sample->user_stack}) {
      if (!part->empty()) {
        *part = {copy.data() + (part->data() - raw.bytes().data()), part->size()};
      }
    }
  }
  raw = abi::RecordView(copy);
}

}  // namespace memprof::capture
