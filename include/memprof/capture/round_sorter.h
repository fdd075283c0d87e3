#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "memprof/abi/record.h"
#include "memprof/base/bytes.h"

namespace memprof::capture {

// Puts the records of several rings in time order. A round is one pass over all the rings. A ring
// read early in a round may yet be given a record older than one read late in it, but that record
// is there by the next round. So whatever is no newer than the last round's newest can go.
// Records of equal time keep the order in which they were added.
class RoundSorter {
 public:
  using Deliver = std::function<void(std::uint64_t time, abi::RecordView)>;

  // Copies the record.
  void add(std::uint64_t time, abi::RecordView record);
  void end_round(const Deliver& deliver);
  // Delivers everything, for when the rings will get no more.
  void finish(const Deliver& deliver);

  bool holds_records() const { return !entries_.empty(); }

 private:
  struct Entry {
    std::uint64_t time;
    std::size_t offset;
    std::size_t size;
  };

  void deliver_until(std::uint64_t time, const Deliver& deliver);

  std::vector<Entry> entries_;
  ByteBuffer held_;
  ByteBuffer spare_;
  std::uint64_t newest_ = 0;
  std::uint64_t newest_of_last_round_ = 0;
};

}  // namespace memprof::capture
