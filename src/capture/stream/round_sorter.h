#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "stream/decoded_record.h"

namespace memprof::capture {

// Puts the records of several rings in time order. A round is one pass over all the rings. A ring
// read early in a round may yet be given a record older than one read late in it, but that record
// is there by the next round. So whatever is no newer than the last round's newest can go.
// Records of equal time keep the order in which they were added.
class RoundSorter {
 public:
  using Deliver = std::function<void(DecodedRecord&)>;

  // Copies the record's bytes.
  void add(DecodedRecord record);
  void end_round(const Deliver& deliver);
  // Delivers everything, for when the rings will get no more.
  void finish(const Deliver& deliver);

 private:
  struct Slot {
    DecodedRecord record;
    ByteBuffer bytes;
  };
  struct Entry {
    std::uint64_t time;
    std::unique_ptr<Slot> slot;
  };

  void deliver_until(std::uint64_t time, const Deliver& deliver);

  std::vector<Entry> entries_;
  std::vector<std::unique_ptr<Slot>> spare_;  // so that a sample costs no allocation
  std::uint64_t newest_ = 0;
  std::uint64_t newest_of_last_round_ = 0;
};

}  // namespace memprof::capture
