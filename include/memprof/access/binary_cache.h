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
  // Which stands for the memory that it takes. Zero until it is loaded.
  std::uint64_t file_bytes() const { return file_bytes_; }

 private:
  std::once_flag once_;
  symbols::Located located_;
  std::optional<types::DebugTypes> types_;
  std::atomic<bool> was_not_found_ = false;
  std::atomic<std::uint64_t> file_bytes_ = 0;
};

// Keeps binaries loaded from one recording of a running machine to the next, since reading their
// symbols and types takes far longer than a few seconds of samples do. Threads may share it.
class BinaryCache {
 public:
  // Recordings for which an unused binary is kept, and a missing one is not looked for again.
  static constexpr std::uint64_t kRecordingsKept = 30;
  static constexpr std::uint64_t kIdleBytesKept = 128 << 20;

  // Of the binaries that the last recording did not use, the latest are kept until their files
  // come to `idle_bytes_kept`.
  explicit BinaryCache(std::uint64_t idle_bytes_kept = kIdleBytesKept)
      : idle_bytes_kept_(idle_bytes_kept) {}

  // One that is new has yet to be loaded.
  std::shared_ptr<LoadedBinary> find(const std::string& identity);
  void begin_recording();

 private:
  struct Entry {
    std::shared_ptr<LoadedBinary> binary;
    std::uint64_t recording = 0;  // the last in which it was of use
  };

  std::uint64_t idle_bytes_kept_;
  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  std::uint64_t recording_ = 0;
};

}  // namespace memprof::access
