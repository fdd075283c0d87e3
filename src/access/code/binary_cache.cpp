#include "memprof/access/binary_cache.h"

namespace memprof::access {

const symbols::Located& LoadedBinary::load(const std::function<symbols::Located()>& locate) {
  std::call_once(once_, [&] {
    located_ = locate();
    if (located_.binary) {
      types_.emplace(*located_.binary);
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
  ++recording_;
  std::erase_if(entries_, [this](const auto& entry) {
    return recording_ - entry.second.recording > kRecordingsKept;
  });
}

}  // namespace memprof::access
