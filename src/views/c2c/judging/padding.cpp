#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "judging/idioms.h"
#include "judging/neighbours.h"
#include "judging/remedies.h"
#include "memprof/base/text.h"

namespace memprof::c2c {
namespace {

bool is_written(const ByteUse& use) { return use.role != OffsetRole::kReadOnly; }

// What one thread alone reads can stay with what that thread writes. What several write in turn
// belongs with nothing else.
std::vector<Neighbour> find_parties(const Labels& labels, const Offsets& offsets) {
  std::set<std::uint32_t> owners;
  for (const Offset* offset : offsets) {
    if (const ByteUse& use = labels.use_at(*offset); use.role == OffsetRole::kPrivate) {
      owners.insert(use.owner);
    }
  }
  std::map<std::pair<OffsetRole, std::set<std::uint32_t>>, std::size_t> parties;
  std::vector<Neighbour> neighbours;
  for (const Offset* offset : offsets) {
    const ByteUse& use = labels.use_at(*offset);
    decltype(parties)::key_type key{use.role, {}};
    if (use.role == OffsetRole::kShared) {
      key.second = use.writers;
    } else if (use.role == OffsetRole::kInTurns) {
      key.second = {use.offset};
    } else if (use.role == OffsetRole::kPrivate || (use.users == 1 && owners.contains(use.owner))) {
      key = {OffsetRole::kPrivate, {use.owner}};
    }
    neighbours.push_back({offset, parties.try_emplace(key, parties.size()).first->second});
  }
  return neighbours;
}

bool has_rivals(std::span<const Neighbour> neighbours) {
  return std::ranges::any_of(neighbours, [](const Neighbour& each) { return each.party != 0; });
}

// Offsets with few samples are left out, unless they are all that is known of a party.
std::vector<Neighbour> find_neighbours(const Labels& labels) {
  const Offsets busy = labels.pick(
      [](const ByteUse& use) { return use.is_bystander || use.role == OffsetRole::kShared; });
  std::vector<Neighbour> neighbours = find_parties(labels, busy);
  if (!has_rivals(neighbours)) {
    neighbours = find_parties(labels, labels.pick([](const ByteUse&) { return true; }));
  }
  // Tasks that move between threads, as goroutines do, can seem to have one owner.
  if (!has_rivals(neighbours)) {
    for (std::size_t index = 0; index < neighbours.size(); ++index) {
      neighbours[index].party = index;
    }
  }
  return neighbours;
}

class PaddingWriter {
 public:
  PaddingWriter(const SharedLine& line, const Labels& labels, std::uint32_t line_size)
      : line_(line),
        labels_(labels),
        line_size_(line_size),
        neighbours_(find_neighbours(labels)),
        adjacency_(find_adjacency(neighbours_, line_size)),
        idioms_(language(), line_size) {}

  const Adjacency& adjacency() const { return adjacency_; }

  Remedy write() const {
    using enum Adjacency::Kind;
    Remedy remedy{.subject = line_.name.text, .language = language()};
    if (adjacency_.kind == kElements || adjacency_.kind == kObjects) {
      pad_each(remedy);
    } else if (adjacency_.is_in_array()) {
      part_runs(remedy);
    } else if (adjacency_.kind == kLibraryParts) {
      part_inside_library(remedy);
    } else {
      part_by_name(remedy);
    }
    if (remedy.type != nullptr && is_own_struct(*remedy.type)) {
      remedy.subject = remedy.type->name;
    }
    if (remedy.type != nullptr && std::ranges::any_of(neighbours_, [](const Neighbour& each) {
          return each.offset->object_kind == access::ObjectKind::kHeap ||
                 each.offset->object_kind == access::ObjectKind::kAnonymous;
        })) {
      remedy.edit += idioms_.on_allocator();
    }
    if (is_pair_of_mailboxes()) {
      remedy.kind = Remedy::Kind::kPadAndCache;
      remedy.edit +=
          " Then let each thread keep a copy of what the other writes, and read that again only "
          "when it seems to have to wait.";
    }
    for (const Offset& offset : line_.offsets) {
      if (line_.verdict == Sharing::kFalse || offset.is_bystander) {
        remedy.offsets.push_back(offset.offset);
      }
    }
    return remedy;
  }

 private:
  symbols::Language language() const {
    const types::Type* const type = adjacency_.type;
    const bool is_declared = type != nullptr && is_own_struct(*type);
    return is_declared && type->language != symbols::Language::kOther ? type->language
                                                                      : line_.language;
  }

  template <typename Wanted>
  Offsets neighbours_that(Wanted wanted) const {
    Offsets offsets;
    for (const Neighbour& neighbour : neighbours_) {
      if (wanted(labels_.use_at(*neighbour.offset))) {
        offsets.push_back(neighbour.offset);
      }
    }
    return offsets;
  }

  // As the head and the tail of a queue are.
  bool is_pair_of_mailboxes() const {
    return neighbours_that([](const ByteUse& use) {
             return use.role == OffsetRole::kShared && use.is_bystander && !has_rival_writers(use);
           }).size() > 1;
  }

  // The busiest of each party that writes.
  Offsets rival_writers() const {
    std::map<std::size_t, const Offset*> busiest;
    for (const auto& [offset, party] : neighbours_) {
      if (is_written(labels_.use_at(*offset))) {
        const Offset*& known = busiest.try_emplace(party, offset).first->second;
        known = offset->sums.samples > known->sums.samples ? offset : known;
      }
    }
    Offsets offsets;
    for (const auto& [party, offset] : busiest) {
      offsets.push_back(offset);
    }
    std::ranges::sort(offsets);
    return offsets;
  }

  // "elements of slots (Slot, 16 bytes each)"
  std::string elements() const {
    return fmt::format("elements{}{} ({}, {} each)", adjacency_.array.empty() ? "" : " of ",
                       adjacency_.array, plain_name(*adjacency_.type),
                       counted(adjacency_.type->size, "byte"));
  }

  void pad_each(Remedy& remedy) const {
    const types::Type* const type = remedy.type = adjacency_.type;
    const char* const verb = rival_writers().size() > 1 ? "write" : "use";
    std::string what;
    if (adjacency_.kind == Adjacency::Kind::kElements) {
      what = "neighbouring " + elements();
    } else if (adjacency_.objects > 1) {
      what = fmt::format("{} separate allocations on this line", adjacency_.objects);
    } else {
      what = fmt::format("neighbouring objects ({}, {} each)", plain_name(*type),
                         counted(type->size, "byte"));
    }
    std::string each = "allocation";
    if (type != nullptr) {
      each = is_own_struct(*type)       ? plain_name(*type)
             : adjacency_.array.empty() ? "element"
                                        : "element of " + adjacency_.array;
    }
    remedy.fills_lines = type != nullptr;
    remedy.summary = fmt::format("Giving each {} its own cache line", each);
    remedy.edit =
        fmt::format("Different threads {} {}: {}.", verb, what,
                    type != nullptr ? idioms_.fill_lines(*type) : idioms_.pad_allocations());
  }

  void part_runs(Remedy& remedy) const {
    const std::string array = adjacency_.array.empty() ? "the array" : adjacency_.array;
    if (adjacency_.kind == Adjacency::Kind::kInterleaved) {
      remedy.summary = fmt::format("Giving each thread one block of {}", array);
      remedy.edit = fmt::format(
          "Different threads write alternate {}: give each thread one block of neighbours, in "
          "whole lines of {} bytes.",
          elements(), line_size_);
      return;
    }
    remedy.summary = fmt::format("Padding each thread's part of {}", array);
    remedy.edit = fmt::format(
        "Different threads use neighbouring runs of {}: leave {} unused bytes between one thread's "
        "run and the next.",
        elements(), line_size_);
  }

  void part_inside_library(Remedy& remedy) const {
    const std::string& holder = adjacency_.type->name;
    if (adjacency_.payload == nullptr) {
      remedy.summary = "Parting the members of " + holder;
      remedy.edit = fmt::format(
          "Different threads use different members of {}, which is a library's: keep them in a "
          "struct of your own, on separate lines ({}).",
          holder, idioms_.for_fields());
      return;
    }
    remedy.type = adjacency_.payload;
    remedy.fills_lines = true;
    remedy.summary = fmt::format("Giving {} its own cache line", plain_name(*remedy.type));
    remedy.edit = fmt::format("{} shares this line with the rest of the {} that holds it: {}.",
                              plain_name(*remedy.type), holder, idioms_.fill_lines(*remedy.type));
  }

  void part_by_name(Remedy& remedy) const {
    if (adjacency_.kind == Adjacency::Kind::kFields) {
      remedy.type = adjacency_.type;
      remedy.line_starts = adjacency_.line_starts;
    }
    const std::string how = adjacency_.kind == Adjacency::Kind::kVariables ? idioms_.for_variables()
                                                                           : idioms_.for_fields();
    const Offsets writers = rival_writers();
    const Offsets read = neighbours_that([&](const ByteUse& use) {
      return !is_written(use) &&
             (use.users > 1 || writers.empty() || use.owner != labels_.use_at(*writers[0]).owner);
    });
    const Offsets movers = neighbours_that([](const ByteUse& use) { return use.is_bystander; });
    const Offsets stayers = neighbours_that([](const ByteUse& use) { return !use.is_bystander; });
    if (line_.verdict == Sharing::kMixed && !stayers.empty()) {
      const auto [moved, shared] = labels_.list_apart(movers, stayers);
      remedy.summary = fmt::format("Moving {} away from {}", moved, shared);
      remedy.edit = fmt::format("Move {} to a line apart from {} ({}).", moved, shared, how);
    } else if (labels_.names(writers).size() > 1) {
      remedy.summary = fmt::format("Putting {} on separate cache lines", labels_.list(writers));
      remedy.edit = fmt::format("Put {} on separate lines ({}): different threads write them.",
                                labels_.list(writers), how);
    } else if (writers.size() == 1 && !read.empty()) {
      const auto [victims, culprits] = labels_.list_apart(read, neighbours_that(is_written));
      remedy.summary = fmt::format("Moving {} away from {}", victims, culprits);
      remedy.edit = fmt::format(
          "Move {} to a line apart from {} ({}): each write takes the line away from threads that "
          "only read.",
          victims, culprits, how);
    } else {
      const std::string data = writers.empty() ? "data" : labels_.list(writers);
      remedy.summary = fmt::format("Giving each thread's {} its own cache line", data);
      remedy.edit = fmt::format(
          "Different threads use different bytes here: give each thread's {} a line of its own, of "
          "{} bytes.",
          data, line_size_);
    }
  }

  const SharedLine& line_;
  const Labels& labels_;
  std::uint32_t line_size_;
  std::vector<Neighbour> neighbours_;
  Adjacency adjacency_;
  Idioms idioms_;
};

}  // namespace

Remedy find_padding(SharedLine& line, const Labels& labels, std::uint32_t line_size) {
  const PaddingWriter writer(line, labels, line_size);
  if (writer.adjacency().is_in_array()) {
    for (Offset& offset : line.offsets) {
      offset.element = element_index(offset, *writer.adjacency().type);
    }
  }
  return writer.write();
}

}  // namespace memprof::c2c
