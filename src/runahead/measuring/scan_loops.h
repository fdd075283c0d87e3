#pragma once

#include <algorithm>
#include <cstdint>

#include "memprof/runahead/runahead.h"
#include "runahead/interpreter/interpreter.h"

namespace memprof::runahead {

// What the code does between the lines of a burst's scans: where it runs, and for how long it would
// if every access hit. Which lines were a scan's is known only when the burst is over.
class ScanLoops {
 public:
  static constexpr unsigned kMostLines = 64;

  void begin() {
    count_ = 0;
    code_ = {};
  }

  void note_step(const Interpreter& interpreter) {
    // A callee's ticks are elsewhere. And the path does not know how long the others take.
    const Op op = interpreter.last_op;
    const bool is_beyond_judging = op == Op::kCall || op == Op::kReturn || op == Op::kX87 ||
                                   interpreter.is_locked || interpreter.tainted;
    code_.add({interpreter.ip, is_beyond_judging ? UINT64_MAX : interpreter.ip});
  }

  // The current instruction is the first to touch a line, as it has been to `own_lines` by now.
  void note_line(const Interpreter& interpreter, std::uint64_t address, std::uint16_t own_lines);
  // Lines are numbered in the order in which they were noted.
  void note_in_scan(unsigned line) { lines_[line].is_in_scan = true; }

  // It goes by what happened from the scan's first line to its last, so one line tells nothing.
  void describe(Stall& scan) const;

 private:
  struct CodeRange {
    std::uint64_t lowest = UINT64_MAX;
    std::uint64_t highest = 0;

    void add(const CodeRange& other) {
      lowest = std::min(lowest, other.lowest);
      highest = std::max(highest, other.highest);
    }
  };

  struct Line {
    std::uint64_t ip;
    std::uint64_t address;
    CodeRange code;  // That has run since the line before.
    std::uint32_t instructions;
    std::uint32_t path_length;
    std::uint16_t own_lines;
    bool is_in_scan;
  };

  CodeRange code_;
  unsigned count_;
  Line lines_[kMostLines];
};

}  // namespace memprof::runahead
