#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/access/wait.h"
#include "memprof/query/query.h"

// What to change, and what it would save, as plain data. docs/internals/advice.md has the method.
namespace memprof::advice {

enum class Kind : std::uint8_t {
  kSplit,
  kReorder,
  kLoopOrder,
  kPrefetch,
  kChase,
  kHugePages,
  kPageFaults,
  kPad,
  kShard,
  kNuma,
};

struct KindName {
  std::string_view key;    // in JSON
  std::string_view title;  // for people
};

const KindName& name_of(Kind kind);

// CPU time that an edit should save.
struct Gain {
  std::uint64_t low_ns = 0;
  std::uint64_t high_ns = 0;

  std::uint64_t middle_ns() const { return (low_ns + high_ns) / 2; }
};

// Names are empty where they are not known, and untrusted. The texts are whole sentences.
struct Finding {
  Kind kind = Kind::kSplit;
  std::string object;
  std::string type;
  std::string function;
  std::string srcline;        // of the access that waits, in the user's own source if it can be
  std::uint64_t wait_ns = 0;  // that the edit addresses, as it was sampled
  // The most that it can really be, with its error and with what a miss costs later instructions.
  // No gain exceeds this. Rules leave it out.
  std::uint64_t most_wait_ns = 0;
  Gain gain;
  // The fault and the edit in a few words, with no full stop, as the subject of "should save":
  // "Moving x and vx out of Particle".
  std::string summary;
  std::string evidence;
  std::string edit;
  std::string code;  // lines to paste; may be empty
};

// The bytes of a struct that a function uses in one visit, while it waits for misses.
struct UsedTogether {
  std::uint64_t shape = 0;  // of the type
  std::string place;        // "at world.cc:40"
  std::uint64_t wait_ns = 0;
  std::vector<bool> bytes;
};

struct Advice {
  access::WaitSum all;            // of the ticks that pass the filter
  std::vector<Finding> findings;  // largest gain first
  // What the recording cannot show, and what to record to see it.
  std::vector<std::string> gaps;
  std::vector<UsedTogether> used_together;  // the longest wait first
  // What a gain is a share of. With no filter, it has the time in the kernel that no tick does.
  std::uint64_t whole_cpu_ns = 0;
};

// Adds its passes to the query. Call what it gives once, after Query::run(). The result is the same
// for any number of workers.
std::function<Advice()> collect_advice(query::Query& query);
// The same for a caller that wants only the findings. Where the wait is spread thinly over a large
// program, it reads much less debug info to say that there are none. What it gives may run the
// query again.
std::function<Advice()> collect_findings(query::Query& query);

}  // namespace memprof::advice
