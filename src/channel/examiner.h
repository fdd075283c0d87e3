#pragma once

#include <atomic>
#include <thread>

#include "memprof/channel/hub.h"

namespace memprof::channel {

// A thread that answers the agents' inquiries (inquiry.h).
class Examiner {
 public:
  Examiner(Header& header, FileJudge is_hazardous);
  Examiner(const Examiner&) = delete;
  Examiner& operator=(const Examiner&) = delete;
  ~Examiner();

 private:
  void serve();
  void answer(const Inquiry& inquiry);

  Header& header_;
  FileJudge is_hazardous_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace memprof::channel
