#include "memprof/access/binary_cache.h"

#include <algorithm>
#include <vector>

namespace memprof::access {

const symbols::Located& LoadedBinary::load(const std::function<symbols::Located()>& locate) {
  std::call_once(once_, [&] {
    located_ = locate();
    if (located_.binary) {
      types_.emplace(*located_.binary);
      const symbols::ElfFile* const image = located_.binary->image();
      file_bytes_ = image != nullptr ? image->stamp().size : 0;
    }
    was_not_found_ = !located_.binary;
  });
  return located_;
}

std::shared_ptr<LoadedBinary> BinaryCache::find(const std::string& identity) {
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_[identity];
  if (!entry.binary) {
    entry.binary = std::make_shared<LoadedBinary>();
  }
  if (!entry.binary->was_not_found()) {
    entry.recording = recording_;
  }
  return entry.binary;
}

void BinaryCache::begin_recording() {
  const std::scoped_lock lock(mutex_);
  std::vector<decltype(entries_)::iterator> idle;
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    if (entry->second.recording != recording_) {
      idle.push_back(entry);
    }
  }
  std::ranges::sort(idle, std::greater(), [](auto entry) { return entry->second.recording; });
  ++recording_;
  // The one that passes the limit stays, or a large program would be read again after each pause.
  std::uint64_t kept_bytes = 0;
  for (const auto entry : idle) {
    const std::uint64_t bytes = entry->second.binary->file_bytes();
    if (recording_ - entry->second.recording > kRecordingsKept ||
        (bytes != 0 && kept_bytes >= idle_bytes_kept_)) {
      entries_.erase(entry);
    } else {
      kept_bytes += bytes;
    }
  }
}

}  // namespace memprof::access
