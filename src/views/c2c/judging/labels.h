#pragma once

#include <string>
#include <utility>
#include <vector>

#include "judging/judgement.h"

namespace memprof::c2c {

using Offsets = std::vector<const Offset*>;

// Picks the offsets of a judged line, and names them for a sentence.
class Labels {
 public:
  Labels(const SharedLine& line, const Judgement& judgement) : line_(line), judgement_(judgement) {}

  // For each offset that is wanted, the busiest of the objects that were there.
  template <typename Wanted>
  Offsets pick(Wanted wanted) const {
    Offsets picked;
    for (const ByteUse& use : judgement_.uses) {
      if (wanted(use)) {
        picked.push_back(&busiest_at(use.offset));
      }
    }
    return picked;
  }
  const ByteUse& use_at(const Offset& offset) const;

  // Each name once.
  std::vector<std::string> names(const Offsets& offsets) const;
  // "a", "a and b", "a, b, c and 2 more".
  std::string list(const Offsets& offsets) const;
  // Two groups. Offsets that have one name are told apart by where they are.
  std::pair<std::string, std::string> list_apart(const Offsets& first, const Offsets& second) const;

 private:
  const Offset& busiest_at(std::uint32_t place) const;
  std::string name_of(const Offset& offset) const;

  const SharedLine& line_;
  const Judgement& judgement_;
};

// Whether a member of the user's own struct is named, and not just a library's insides.
bool has_own_field(const Offset& offset);

}  // namespace memprof::c2c
