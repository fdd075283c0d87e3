#pragma once

#include <variant>
#include <vector>

#include "memprof/abi/sample.h"
#include "memprof/abi/task_records.h"
#include "memprof/perfdata/stall_notes.h"

namespace memprof::capture {

// A record, taken apart once for all the stages that follow. It points into the record's bytes.
struct DecodedRecord {
  struct TooShort {};
  using Stalls = std::vector<perfdata::StallEvidence>;  // of one burst, so they share a time

  // `layout` is that of the record's event.
  DecodedRecord(abi::RecordView record, const abi::SampleLayout& layout);

  // Whether it is one that LiveTasks follows.
  bool is_about_tasks() const;
  // Points it at a copy of its bytes.
  void relocate(Bytes copy);

  abi::RecordView raw;
  abi::SampleId id;  // of a sample or a note, only the time
  // Empty for a record that the recorder only passes on.
  std::variant<std::monostate, TooShort, abi::Sample, abi::MmapRecord, abi::CommRecord,
               abi::TaskRecord, Stalls>
      body;
};

}  // namespace memprof::capture
