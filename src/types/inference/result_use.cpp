#include <algorithm>
#include <map>

#include "inference.h"
#include "memprof/types/path.h"

namespace memprof::types {
namespace {

using Kind = ValueNode::Kind;

constexpr int kRoundsOverNodes = 3;
constexpr std::size_t kMostUsesAsked = 64;

// First finds every node that is the call's result plus some offset. Then it notes each declared
// type that such a pointer is given: by a variable that holds it, a word that it is stored in, a
// parameter that it is passed as, or the function's own return type.
class UseFinder {
 public:
  UseFinder(DebugProgram& program, Function& function, const ValueGraph::CallSite& call)
      : program_(program), function_(function), graph_(function.graph()), call_(call) {}

  ResultUse follow() {
    find_derived();
    const Function::Callee& callee = function_.callee_at(call_.position);
    const RustAllocation in_rust = rust_allocation(program_, callee.return_address - 1);
    use_.allocated = in_rust.type != nullptr ? in_rust.type
                                             : allocated_type(program_, function_, call_.position);
    use_.is_in_allocator = in_rust.is_in_allocator;
    if (callee.symbol == "calloc" && call_.arguments[1].node == ValueGraph::kZero) {
      use_.element_size = call_.arguments[1].offset;
    }
    use_.is_array_new = callee.symbol.starts_with("_Zna");
    use_.is_mapping = callee.symbol.starts_with("mmap") || callee.symbol == "mremap";
    // A new-expression makes one object, even if only its constructor ever touches it.
    use_.has_fixed_access = callee.is_single_new();
    for (std::size_t number = 0; number < call_.arguments.size(); ++number) {
      use_.passes_size |= is_own_size_argument(call_.arguments[number]) &&
                          takes_size_at(program_, function_, call_.position, number);
    }
    note_variables();
    note_stores();
    note_arguments();
    note_accesses();
    note_returns();
    return std::move(use_);
  }

 private:
  // A node's value, as a distance from the result.
  struct Derived {
    StridedOffset distance;
    bool is_indexed = false;  // and not merely stepped on from there by a loop
  };

  std::optional<Derived> derived(Value value) const {
    const auto found = derived_.find(value.node);
    if (found == derived_.end()) {
      return std::nullopt;
    }
    Derived result = found->second;
    result.distance.constant += value.offset;
    return result;
  }

  std::optional<Derived> derive(NodeId id) {
    const ValueNode& node = graph_.nodes[id];
    if (node.kind == Kind::kReload) {
      return derived(node.second);
    }
    if (node.kind == Kind::kSum) {
      const bool from_first = derived(node.first).has_value();
      auto result = from_first ? derived(node.first) : derived(node.second);
      // The difference of two pointers is no pointer.
      if (!result || (from_first ? derived(node.second).has_value() : node.scale != 1)) {
        return std::nullopt;
      }
      const StridedOffset more = from_first
                                     ? function_.strides().as_strided(node.second, node.scale)
                                     : function_.strides().as_strided(node.first, 1);
      result->distance.constant += more.constant;
      result->distance.strides.add(more.strides);
      result->is_indexed |= !more.strides.empty();
      return result;
    }
    for (const ValueGraph::Input& input : graph_.inputs_of(node)) {
      if (auto result = derived(input.value)) {
        result->distance.strides.add(function_.strides().loop_of(id).strides);
        return result;
      }
    }
    return std::nullopt;
  }

  void find_derived() {
    derived_[*call_.result] = {};
    for (int round = 0; round < kRoundsOverNodes; ++round) {
      for (const NodeId node : graph_.nodes.ids()) {
        if (const auto result = derived_.contains(node) ? std::nullopt : derive(node)) {
          derived_[node] = *result;
        }
      }
    }
  }

  bool is_own_size_argument(Value value) {
    // Without optimisation it comes back from the frame.
    const ValueNode& node = graph_.nodes[value.node];
    const Value source = node.kind == Kind::kReload ? node.second.plus(value.offset) : value;
    const auto is_size = [&](const Function::VariableValue& held) {
      const Type* const type = program_.type_of(held.variable);
      return type != nullptr && type->kind == TypeKind::kScalar && type->size == kPointerWidth;
    };
    if (source.offset > kLargestHeader ||
        std::ranges::find(graph_.at_entry, source.node) == graph_.at_entry.end()) {
      return false;
    }
    if (node.kind != Kind::kReload) {
      return std::ranges::any_of(function_.variable_values_of(source.node), is_size);
    }
    const auto slot =
        type_at_address(program_, function_, node.position, node.first, kPointerWidth);
    return slot && slot->place.type->kind == TypeKind::kScalar;
  }

  bool follows_call(BlockId block) const {
    return block == function_.flow().block_of(call_.position);
  }

  void note(const Type* pointee, const Derived& pointer, bool is_certain) {
    if (pointee == nullptr) {
      return;
    }
    // A loop may walk one member of larger structs.
    const Strides& strides = pointer.distance.strides;
    const bool is_exact = !pointer.is_indexed && (strides.empty() || strides.has(pointee->size));
    const ResultUse::TypedPointer typed{pointee, pointer.distance.constant, is_exact, is_certain};
    if (std::ranges::find(use_.pointers, typed) == use_.pointers.end()) {
      use_.pointers.push_back(typed);
    }
  }

  void note_variables() {
    for (const auto& [node, pointer] : derived_) {
      for (const Function::VariableValue& held : function_.variable_values_of(node)) {
        note(program_.pointee_at({program_.type_of(held.variable), held.piece_offset}),
             *derived({node, held.offset}), follows_call(held.block));
      }
    }
  }

  void note_stores() {
    std::size_t asked = 0;
    for (const ValueGraph::Store& store : graph_.stores) {
      const auto pointer = derived(store.value);
      if (!pointer) {
        continue;
      }
      if (!function_.is_in_frame(store.address) && !derived(store.address)) {
        use_.is_kept = true;
        is_divided_ |= store.is_to_vector || pointer->distance.constant != 0 ||
                       !pointer->distance.strides.empty();
      }
      // A word of the memory itself has its type from the others, and may link to any part of it.
      if (derived(store.address) || ++asked > kMostUsesAsked) {
        continue;
      }
      // A variable's scope starts after the store that gives it its first value.
      const Position after =
          std::min<Position>(store.position + 1, static_cast<Position>(graph_.accessed.size() - 1));
      for (const Position position : {store.position, after}) {
        const bool is_near =
            function_.flow().block_of(position) == function_.flow().block_of(store.position);
        if (const auto word = is_near ? type_at_address(program_, function_, position,
                                                        store.address, kPointerWidth)
                                      : std::nullopt) {
          note(program_.pointee_at(word->place), *pointer,
               follows_call(function_.flow().block_of(position)));
          const Path path(word->place, kPointerWidth);
          use_.is_array |= std::ranges::any_of(
              path.steps(), [](const Path::Step& step) { return step.type->is_descriptor; });
          break;
        }
      }
    }
  }

  void note_arguments() {
    std::size_t asked = 0;
    for (const ValueGraph::CallSite& call : graph_.calls) {
      for (std::size_t number = 0; number < call.arguments.size(); ++number) {
        if (const auto pointer = derived(call.arguments[number]);
            pointer && ++asked <= kMostUsesAsked) {
          note(argument_pointee(program_, function_, call.position, number), *pointer,
               follows_call(function_.flow().block_of(call.position)));
        }
      }
    }
  }

  void note_accesses() {
    for (const std::optional<Value>& address : graph_.accessed) {
      if (const auto pointer = address ? derived(*address) : std::nullopt) {
        use_.has_fixed_access |= pointer->distance.strides.empty();
        for (const std::uint64_t stride : pointer->distance.strides.all()) {
          use_.strides.insert(stride);
        }
      }
    }
  }

  void note_returns() {
    for (const Value value : graph_.returned) {
      const auto pointer = derived(value);
      if (!pointer || !pointer->distance.strides.empty()) {
        continue;
      }
      const Type* const declared =
          function_.die() ? program_.returned_pointee(*function_.die()) : nullptr;
      note(declared, *pointer, true);
      use_.returns_struct = declared != nullptr && declared->is_record();
      if (!is_divided_) {
        use_.returned_offset = pointer->distance.constant;
      }
    }
  }

  DebugProgram& program_;
  Function& function_;
  const ValueGraph& graph_;
  const ValueGraph::CallSite& call_;
  std::map<NodeId, Derived> derived_;
  bool is_divided_ = false;  // a pointer past its start is kept, as to what is left of a chunk
  ResultUse use_;
};

}  // namespace

ResultUse use_of_result(DebugProgram& program, Function& function,
                        const ValueGraph::CallSite& call) {
  return call.result ? UseFinder(program, function, call).follow() : ResultUse();
}

}  // namespace memprof::types
