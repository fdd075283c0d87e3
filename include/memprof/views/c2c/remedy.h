#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "memprof/symbols/language.h"
#include "memprof/types/declaration.h"

namespace memprof::c2c {

// An edit that makes a line move less. The line's advice is made of these words.
struct Remedy {
  enum class Kind : std::uint8_t {
    kPad,          // part data that threads do not share
    kPadAndCache,  // part data with one writer each, which the other threads read
    kShard,        // give each thread its own copy of what they all write
    kShardLock,    // the same for what a lock guards
  };

  Kind kind = Kind::kPad;
  // The same for the lines that one edit mends: a type's name, or else an object's.
  std::string subject;
  std::string summary;  // the edit in a few words: "Padding each Slot to a cache line"
  std::string edit;     // whole sentences, in the program's language
  std::vector<std::uint32_t> offsets;  // in the line, of the accesses that would stop waiting

  // The type to change or to wrap, if there is one. It lives as long as the analysis.
  const types::Type* type = nullptr;
  symbols::Language language = symbols::Language::kOther;
  std::set<std::size_t> line_starts;  // the members of `type` that are to start a line
  bool fills_lines = false;           // each object of `type` is to have its lines to itself

  bool pads() const { return kind == Kind::kPad || kind == Kind::kPadAndCache; }
};

// The changed type or its wrapper, to paste, if there is one and it can be printed. A wrapper has
// only its text.
std::optional<types::Declaration> declaration_for(const Remedy& remedy, std::uint32_t line_size);

}  // namespace memprof::c2c
