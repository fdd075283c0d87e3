#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "memprof/symbols/locate.h"
#include "memprof/types/debug_types.h"

namespace memprof::access {

// A binary and what has been worked out about it, none of which depends on the recording. Threads
// may share it.
class LoadedBinary {
 public:
  // Only the first call runs `locate`.
  const symbols::Located& load(const std::function<symbols::Located()>& locate);
  // For when load() has given a binary.
  types::DebugTypes& types() { return *types_; }
  bool was_not_found() const { return was_not_found_; }

 private:
  std::once_flag once_;
  symbols::Located located_;
  std::optional<types::DebugTypes> types_;
  std::atomic<bool> was_not_found_ = false;
};

// Keeps binaries loaded from one recording of a running machine to the next, since reading their
// symbols and types takes far longer than a few seconds of samples do. Threads may share it.
class BinaryCache {
 public:
  // Recordings for which an unused binary is kept, and a missing one is not looked for again.
  static constexpr std::uint64_t kRecordingsKept = 30;

  // One that is new has yet to be loaded.
  std::shared_ptr<LoadedBinary> find(const std::string& identity);
  void begin_recording();

 private:
  struct Entry {
    std::shared_ptr<LoadedBinary> binary;
    std::uint64_t recording = 0;  // the last in which it was of use
  };

  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  std::uint64_t recording_ = 0;
};

}  // namespace memprof::access
