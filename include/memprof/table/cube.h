#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "memprof/table/table.h"

// Sums by object, field and function at once, so that a page can filter with no recording at hand.
//
// A filter is a choice of values, and every number under it is a sum of cells. Each sample is in
// exactly one cell of a list. Where there would be too many, the least values of a key become its
// one "other" value, which cannot be chosen. So cutting loses names, and never changes a sum.
namespace memprof::table {

inline constexpr std::size_t kCubeKeys = 3;

struct CubeSums {
  std::uint64_t amount = 0;  // wait, or latency times period
  std::uint64_t samples = 0;
  // In a file with no wait, these three also say whether a row is thin.
  std::uint64_t events = 0;       // that the samples stand for
  std::uint64_t most_events = 0;  // of one sample
  std::uint64_t latencies = 0;    // the samples that have one
  std::uint64_t cpu_ns = 0;
  std::vector<std::uint64_t> causes;  // of the wait; it may end early
};

struct CubeCell {
  std::array<std::uint32_t, kCubeKeys> values{};  // places in each key's
  std::uint32_t item = 0;                         // a level, frame or line: its list says which
  CubeSums sums;
};

struct CubeKey {
  struct Value {
    Cell name;
    // The values that --where keeps if it is given this name: a function and its clones, say. With
    // none, it cannot be chosen.
    std::vector<std::uint32_t> selects;
  };

  Column column;
  std::vector<Value> values;  // the first stands for all that are not listed
};

struct Cube {
  struct Event {
    std::string name;
    std::vector<CubeCell> cells;  // by level
  };

  std::vector<CubeKey> keys;  // object, field and function; none if there are no samples
  CubeKey levels;
  std::vector<Event> events;  // a file with a wait has one, for the whole program
  std::string wait_title;     // empty if the file has no wait
  std::vector<std::string> causes;
};

// A tree of calls. A frame's weight is the amount of its cells and of all the frames under it.
struct FlameGraph {
  struct Frame {
    std::uint32_t caller = 0;  // an earlier frame
    std::uint32_t name = 0;
    bool is_remainder = false;  // it stands for all the callees that are not listed
  };

  std::string measure;  // "wait", "latency" or "events"
  std::vector<std::string> names;
  std::vector<Frame> frames;    // the first is the root
  std::vector<CubeCell> cells;  // by frame
};

// A function's sampled lines and their neighbours, file by file. The reader's filter decides which
// of them are cold, so the page folds them itself.
struct SourceListing {
  struct Line {
    std::string file;  // empty for the code that has no line
    std::uint32_t number = 0;
    std::string text;
    std::string cause;
  };

  Cell function;
  std::vector<std::string> warnings;
  std::vector<Line> lines;
  std::vector<CubeCell> cells;  // by line
};

}  // namespace memprof::table
