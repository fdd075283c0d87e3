#pragma once

#include <atomic>
#include <thread>

#include "memprof/channel/shared_segment.h"

namespace memprof::channel {

// A thread that answers the agents' requests (code_scan.h).
class ScanServer {
 public:
  ScanServer(Header& header, FileScanner is_hazardous);
  ScanServer(const ScanServer&) = delete;
  ScanServer& operator=(const ScanServer&) = delete;
  ~ScanServer();

 private:
  void serve();
  void answer(const ScanRequest& request);

  Header& header_;
  FileScanner is_hazardous_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace memprof::channel
