#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "memprof/base/parallel.h"
#include "memprof/query/analysis.h"

namespace memprof::browser {

// What the browser looks at: a recording, or the latest window of one that is being made.
class Source {
 public:
  struct State {
    std::string title;          // "perf.data", or "redis-server (pid 4312), last 5 s"
    std::uint64_t version = 0;  // it grows whenever open() would give newer samples
    bool must_quit = false;     // a signal has told memprof to stop
  };

  virtual ~Source() = default;

  // Called by the thread that reads keys, several times a second, so it never waits.
  virtual State state() const = 0;
  virtual bool is_live() const { return false; }

  // The rest are called by the thread that runs queries, and throw Error.

  // `progress` is the same on each call, and outlives what this gives. It throws to cancel a query,
  // after which the analysis must still be sound.
  virtual std::shared_ptr<query::Analysis> open(const Progress& progress) = 0;
  // Of a live source: writes what open() last gave as a recording, and gives the file's name.
  virtual std::string save() { return {}; }
};

}  // namespace memprof::browser
