#include <algorithm>
#include <tuple>

#include "inference.h"
#include "memprof/types/path.h"

namespace memprof::types {
namespace {

using Kind = ValueNode::Kind;

constexpr int kMostNodesVisited = 400;
constexpr std::size_t kLongestChain = 48;

// An access, at some distance from a node's value.
struct AddressQuery {
  NodeId node;
  StridedOffset distance;
  std::uint32_t width;
  BlockId block;      // variables count if they hold the node in a block that dominates this
  Position position;  // of the access
  // A variable may be said to be in a word only once that word has been loaded for it.
  bool may_look_ahead = false;

  AddressQuery from(Value value, const StridedOffset& more = {}) const {
    AddressQuery next = *this;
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
class ClaimSet {
 public:
  void add(const Answer& answer) {
    add(answer.placed);
    is_circular_ |= answer.is_circular;
    is_disputed_ |= answer.is_disputed;
  }
  void add(const std::optional<Placed>& placed) {
    if (placed) {
      placed_.push_back(*placed);
    }
  }
  void add(const std::optional<Claim>& claim) {
    if (claim) {
      placed_.push_back({*claim});
    }
  }

  Answer conclusion() {
    if (placed_.empty() || is_disputed_) {
      return {.is_circular = is_circular_ && !is_disputed_, .is_disputed = is_disputed_};
    }
    // The one that may hold all the others goes first.
    std::ranges::stable_sort(placed_, std::greater(), [](const Placed& placed) {
      const Type& type = placed.claim.place.type->innermost();
      return std::tuple(!placed.is_doubtful, type.is_record(), type.size);
    });
    Placed best = placed_.front();
    for (const Placed& other : placed_) {
      const auto agreed = reconcile(best.claim, other.claim);
      if (!agreed && other.is_doubtful == best.is_doubtful) {
        return {.is_disputed = true};
      }
      if (agreed && (other.is_doubtful == best.is_doubtful ||
                     contains(other.claim.place, best.claim.place))) {
        best.claim = *agreed;
      }
    }
    return {best};
  }

 private:
  std::vector<Placed> placed_;
  bool is_circular_ = false;
  bool is_disputed_ = false;
};

// Infers what an access touches by walking back from its address through the value graph. At each
// node it asks "what type is at this node's value plus this distance?" of three sources:
//
//   - a variable that holds the value, if it is declared as a pointer;
//   - a variable that is in memory at that address;
//   - the node's origin: a sum moves its other operand into the distance, a load asks which pointer
//     member was loaded, a call gives its declared result, and a constant names a global.
//
// The claims must agree, and the one that contains the others wins. At a phi every incoming path
// must have a type, and only their common part counts. The walk has a fixed budget of nodes.
class AddressFollower {
 public:
  // A pointer to bytes may point at anything, so it counts only with `takes_bytes`.
  AddressFollower(DebugProgram& program, Function& function, bool takes_bytes)
      : program_(program),
        function_(function),
        graph_(function.graph()),
        takes_bytes_(takes_bytes) {}

  std::optional<Claim> claim_for(Position position, Value address, std::uint32_t width) {
    const Answer answer =
        ask({address.node, {address.offset}, width, function_.flow().block_of(position), position});
    return answer.placed ? std::optional(answer.placed->claim) : std::nullopt;
  }

 private:
  Answer ask(const AddressQuery& query) {
    const std::pair key(query.node, query.distance.constant);
    if (std::ranges::find(chain_, key) != chain_.end()) {
      return {.is_circular = true};
    }
    ClaimSet claims;
    ask_variable_values(query, claims);
    ask_variable_memory(query, claims);
    if (--budget_ > 0 && chain_.size() < kLongestChain) {
      chain_.push_back(key);
      ask_origin(query, claims);
      chain_.pop_back();
    }
    return claims.conclusion();
  }

  void add_pointer(const Type* pointee, const StridedOffset& distance, std::uint32_t width,
                   ClaimSet& claims) const {
    if (pointee == nullptr) {
      return;
    }
    if (pointee->kind != TypeKind::kByte) {
      claims.add(place_from_pointer(*pointee, distance, width));
    } else if (takes_bytes_ && (distance.strides.empty() || distance.strides.has(1) ||
                                distance.strides.has(width))) {
      claims.add(Claim{{&plain_byte()}});
    }
  }

  void ask_variable_values(const AddressQuery& query, ClaimSet& claims) {
    std::vector<std::pair<const Type*, std::uint64_t>> seen;
    for (const Function::VariableValue& held : function_.variable_values_of(query.node)) {
      const Type* const pointee =
          function_.flow().dominates(held.block, query.block)
              ? program_.pointee_at({program_.type_of(held.variable), held.piece_offset})
              : nullptr;
      const std::pair pointer(pointee, held.offset);
      if (pointee == nullptr || std::ranges::find(seen, pointer) != seen.end()) {
        continue;
      }
      seen.push_back(pointer);
      StridedOffset distance = query.distance;
      distance.constant -= held.offset;
      // A pointer that a loop steps by one element is in an array, so it[-1] is an element too.
      if (graph_.nodes[query.node].kind == Kind::kPhi &&
          function_.strides().loop_of(query.node).strides.has(pointee->size)) {
        distance.strides.add(pointee->size);
      }
      add_pointer(pointee, distance, query.width, claims);
    }
  }

  // A Fortran array of a size that the caller chose is in effect a pointer to its elements.
  const Type* element_of_dummy(const Function::VariableMemory& memory, NodeId node) {
    if (memory.variable.tag() != DW_TAG_formal_parameter || function_.is_in_frame({node})) {
      return nullptr;
    }
    const Type* const type = program_.type_of(memory.variable);
    return type != nullptr && type->kind == TypeKind::kArray && type->count == 0 ? type->element
                                                                                 : nullptr;
  }

  void ask_variable_memory(const AddressQuery& query, ClaimSet& claims) {
    for (const Function::VariableMemory& memory : function_.variable_memory_at(query.node)) {
      StridedOffset distance = query.distance;
      distance.constant -= memory.offset;
      if (const Type* const element = element_of_dummy(memory, query.node)) {
        add_pointer(element, distance, query.width, claims);
        continue;
      }
      if (query.position + (query.may_look_ahead ? 1 : 0) < memory.first ||
          query.position >= memory.end ||
          distance.constant >= memory.piece_size.value_or(kEndless)) {
        continue;
      }
      distance.constant += memory.piece_offset;
      const Type* const type = program_.type_of(memory.variable);
      if (type != nullptr && distance.constant < type->size) {
        claims.add(place_in_variable(*type, distance, query.width, Evidence::kLocal));
      }
    }
  }

  void ask_origin(const AddressQuery& query, ClaimSet& claims) {
    const ValueNode& node = graph_.nodes[query.node];
    switch (node.kind) {
      case Kind::kZero:
      case Kind::kImage:
        return ask_globals(query, claims);
      case Kind::kSum:
        claims.add(ask(query.from(node.first, as_strided(node.second, node.scale))));
        if (node.scale == 1) {
          claims.add(ask(query.from(node.second, as_strided(node.first, 1))));
        }
        return;
      case Kind::kReload:
        claims.add(ask(query.from(node.second)));
        [[fallthrough]];
      case Kind::kLoad:
        return ask_loaded_word(query, node, claims);
      case Kind::kResult:
        return add_pointer(result_pointee(program_, function_, node.position), query.distance,
                           query.width, claims);
      case Kind::kPhi:
        return claims.add(ask_every_input(query));
      default:
        return;
    }
  }

  StridedOffset as_strided(Value value, std::uint64_t scale) {
    return function_.strides().as_strided(value, scale);
  }

  void ask_globals(const AddressQuery& query, ClaimSet& claims) {
    if (query.node == ValueGraph::kZero && !program_.has_fixed_addresses()) {
      return;
    }
    const UnitIndex* const unit = program_.unit_at(function_.flow().address_of(query.position));
    if (const auto place = program_.global_at(query.distance.constant, unit)) {
      claims.add(place_in_variable(*place->type, {place->offset, query.distance.strides},
                                   query.width, Evidence::kGlobal));
    }
  }

  void ask_loaded_word(const AddressQuery& query, const ValueNode& load, ClaimSet& claims) {
    const BlockId block = function_.flow().block_of(load.position);
    const bool is_last = load.position + 1 == function_.flow().blocks()[block].end;
    const Answer word =
        ask({load.first.node, {load.first.offset}, kPointerWidth, block, load.position, !is_last});
    if (word.placed) {
      add_pointer(program_.pointee_at(word.placed->claim.place), query.distance, query.width,
                  claims);
    }
    claims.add(Answer{.is_circular = word.is_circular});
  }

  Answer ask_every_input(const AddressQuery& query) {
    const StrideFinder::Loop& loop = function_.strides().loop_of(query.node);
    Answer common;
    for (const ValueGraph::Input& entry : loop.entries) {
      if (entry.value == Value{}) {  // null
        continue;
      }
      AddressQuery way = query.from(entry.value, {0, loop.strides});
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
      const bool are_bytes = so_far.claim.place.type == &plain_byte() &&
                             answer.placed->claim.place.type == &plain_byte();
      const auto part = common.placed && !are_bytes
                            ? common_part(so_far.claim, answer.placed->claim, way.width)
                            : so_far.claim;
      if (!part) {
        return {};
      }
      common = {Placed{*part, so_far.is_doubtful || answer.placed->is_doubtful}};
    }
    return common;
  }

  DebugProgram& program_;
  Function& function_;
  const ValueGraph& graph_;
  bool takes_bytes_;
  std::vector<std::pair<NodeId, std::uint64_t>> chain_;  // of the queries that are open
  int budget_ = kMostNodesVisited;
};

}  // namespace

std::optional<Claim> type_at_address(DebugProgram& program, Function& function, Position position,
                                     Value address, std::uint32_t width) {
  return AddressFollower(program, function, false).claim_for(position, address, width);
}

bool is_from_byte_pointer(DebugProgram& program, Function& function, Position position,
                          Value address, std::uint32_t width) {
  const auto claim = AddressFollower(program, function, true).claim_for(position, address, width);
  return claim && claim->place.type == &plain_byte();
}

}  // namespace memprof::types
