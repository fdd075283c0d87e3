#include "address_type.h"

#include <algorithm>
#include <tuple>

#include "call_types.h"
#include "memprof/types/path.h"
#include "placement.h"

namespace memprof::types {
namespace {

using Kind = Node::Kind;

constexpr int kMostNodesVisited = 400;
constexpr std::size_t kLongestChain = 48;

// An access, at some distance from a node's value.
struct Question {
  NodeId node;
  Spread distance;
  std::uint32_t width;
  BlockId block;      // variables count if they hold the node in a block that dominates this
  Position position;  // of the access
  // A variable may be said to be in a word only once that word has been loaded for it.
  bool may_look_ahead = false;

  Question from(Value value, const Spread& more = {}) const {
    Question next = *this;
    next.node = value.node;
    next.distance.constant += value.offset + more.constant;
    next.distance.strides.add(more.strides);
    return next;
  }
};

struct Answer {
  std::optional<Placed> placed;
  // It has come round a loop, as p = p->next does, and is whatever the other ways give.
  bool is_circular = false;
  bool is_disputed = false;
};

// Gathers what several sources say of one access.
class Panel {
 public:
  void add(const Answer& answer) {
    add(answer.placed);
    is_circular_ |= answer.is_circular;
    is_disputed_ |= answer.is_disputed;
  }
  void add(const std::optional<Placed>& placed) {
    if (placed) {
      opinions_.push_back(*placed);
    }
  }
  void add(const std::optional<Claim>& claim) {
    if (claim) {
      opinions_.push_back({*claim});
    }
  }

  Answer verdict() {
    if (opinions_.empty() || is_disputed_) {
      return {.is_circular = is_circular_ && !is_disputed_, .is_disputed = is_disputed_};
    }
    // The one that may hold all the others goes first.
    std::ranges::stable_sort(opinions_, std::greater(), [](const Placed& placed) {
      const Type& type = placed.claim.place.type->innermost();
      return std::tuple(!placed.is_doubtful, type.is_record(), type.size);
    });
    Placed best = opinions_.front();
    for (const Placed& other : opinions_) {
      const auto agreed = reconcile(best.claim, other.claim);
      if (!agreed && other.is_doubtful == best.is_doubtful) {
        return {.is_disputed = true};
      }
      if (agreed && (other.is_doubtful == best.is_doubtful || holds(other, best))) {
        best.claim = *agreed;
      }
    }
    return {best};
  }

 private:
  static bool holds(const Placed& outer, const Placed& inner) {
    return contains(outer.claim.place, inner.claim.place);
  }

  std::vector<Placed> opinions_;
  bool is_circular_ = false;
  bool is_disputed_ = false;
};

class AddressFollower {
 public:
  AddressFollower(Program& program, Function& function)
      : program_(program), function_(function), graph_(function.graph()) {}

  Answer ask(const Question& question) {
    const std::pair key(question.node, question.distance.constant);
    if (std::ranges::find(chain_, key) != chain_.end()) {
      return {.is_circular = true};
    }
    Panel panel;
    ask_holders(question, panel);
    ask_residents(question, panel);
    if (--budget_ > 0 && chain_.size() < kLongestChain) {
      chain_.push_back(key);
      ask_origin(question, panel);
      chain_.pop_back();
    }
    return panel.verdict();
  }

 private:
  static void add_pointer(const Type* pointee, const Spread& distance, std::uint32_t width,
                          Panel& panel) {
    if (pointee != nullptr) {
      panel.add(place_from_pointer(*pointee, distance, width));
    }
  }

  void ask_holders(const Question& question, Panel& panel) {
    std::vector<std::pair<const Type*, std::uint64_t>> heard;
    for (const Function::Holder& holder : function_.holders_of(question.node)) {
      const Type* const pointee =
          function_.flow().dominates(holder.block, question.block)
              ? program_.pointee_at({program_.type_of(holder.variable), holder.piece_offset})
              : nullptr;
      const std::pair opinion(pointee, holder.offset);
      if (pointee == nullptr || std::ranges::find(heard, opinion) != heard.end()) {
        continue;
      }
      heard.push_back(opinion);
      Spread distance = question.distance;
      distance.constant -= holder.offset;
      // A pointer that a loop steps by one element is in an array, so it[-1] is an element too.
      if (graph_.nodes[question.node].kind == Kind::kMerge &&
          function_.strides().loop_of(question.node).strides.has(pointee->size)) {
        distance.strides.add(pointee->size);
      }
      add_pointer(pointee, distance, question.width, panel);
    }
  }

  void ask_residents(const Question& question, Panel& panel) {
    for (const Function::Resident& resident : function_.residents_at(question.node)) {
      Spread distance = question.distance;
      distance.constant -= resident.offset;
      if (question.position + (question.may_look_ahead ? 1 : 0) < resident.first ||
          question.position >= resident.end ||
          distance.constant >= resident.piece_size.value_or(kEndless)) {
        continue;
      }
      distance.constant += resident.piece_offset;
      const Type* const type = program_.type_of(resident.variable);
      if (type != nullptr && distance.constant < type->size) {
        panel.add(place_in_variable(*type, distance, question.width, Evidence::kLocal));
      }
    }
  }

  void ask_origin(const Question& question, Panel& panel) {
    const Node& node = graph_.nodes[question.node];
    switch (node.kind) {
      case Kind::kZero:
      case Kind::kImage:
        return ask_globals(question, panel);
      case Kind::kSum:
        panel.add(ask(question.from(node.first, spread_of(node.second, node.scale))));
        if (node.scale == 1) {
          panel.add(ask(question.from(node.second, spread_of(node.first, 1))));
        }
        return;
      case Kind::kReload:
        panel.add(ask(question.from(node.second)));
        [[fallthrough]];
      case Kind::kLoad:
        return ask_loaded_word(question, node, panel);
      case Kind::kResult:
        return add_pointer(result_pointee(program_, function_, node.position), question.distance,
                           question.width, panel);
      case Kind::kMerge:
        return panel.add(ask_every_way(question));
      default:
        return;
    }
  }

  Spread spread_of(Value value, std::uint64_t scale) {
    return function_.strides().spread_of(value, scale);
  }

  void ask_globals(const Question& question, Panel& panel) {
    if (question.node == ValueGraph::kZero && !program_.has_fixed_addresses()) {
      return;
    }
    const UnitIndex* const unit = program_.unit_at(function_.flow().address_of(question.position));
    if (const auto place = program_.global_at(question.distance.constant, unit)) {
      panel.add(place_in_variable(*place->type, {place->offset, question.distance.strides},
                                  question.width, Evidence::kGlobal));
    }
  }

  void ask_loaded_word(const Question& question, const Node& load, Panel& panel) {
    const BlockId block = function_.flow().block_of(load.position);
    const bool is_last = load.position + 1 == function_.flow().blocks()[block].end;
    const Answer word =
        ask({load.first.node, {load.first.offset}, kPointerWidth, block, load.position, !is_last});
    if (word.placed) {
      add_pointer(program_.pointee_at(word.placed->claim.place), question.distance, question.width,
                  panel);
    }
    panel.add(Answer{.is_circular = word.is_circular});
  }

  // Every way into a merge must be known, and only what they have in common counts.
  Answer ask_every_way(const Question& question) {
    const StrideFinder::Loop& loop = function_.strides().loop_of(question.node);
    Answer common;
    for (const ValueGraph::Input& entry : loop.entries) {
      if (entry.value == Value{}) {  // null
        continue;
      }
      Question way = question.from(entry.value, {0, loop.strides});
      way.block = entry.from;
      const Answer answer = ask(way);
      if (answer.is_circular) {
        common.is_circular = !common.placed;
        continue;
      }
      if (!answer.placed) {
        return {};
      }
      const Placed so_far = common.placed.value_or(*answer.placed);
      const auto part =
          common.placed ? common_part(so_far.claim, answer.placed->claim, way.width) : so_far.claim;
      if (!part) {
        return {};
      }
      common = {Placed{*part, so_far.is_doubtful || answer.placed->is_doubtful}};
    }
    return common;
  }

  Program& program_;
  Function& function_;
  const ValueGraph& graph_;
  std::vector<std::pair<NodeId, std::uint64_t>> chain_;  // of the questions that are open
  int budget_ = kMostNodesVisited;
};

}  // namespace

std::optional<Claim> type_at_address(Program& program, Function& function, Position position,
                                     Value address, std::uint32_t width) {
  const Answer answer = AddressFollower(program, function)
                            .ask({address.node,
                                  {address.offset},
                                  width,
                                  function.flow().block_of(position),
                                  position});
  return answer.placed ? std::optional(answer.placed->claim) : std::nullopt;
}

}  // namespace memprof::types
