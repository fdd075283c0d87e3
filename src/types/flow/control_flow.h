#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <ranges>
#include <span>
#include <vector>

#include "memprof/base/address_range.h"
#include "memprof/base/id.h"
#include "memprof/decode/effect.h"
#include "memprof/symbols/elf_file.h"

namespace memprof::types {

// A vector that only its own kind of id can index.
template <typename Id, typename T>
struct IdVector : std::vector<T> {
  using std::vector<T>::vector;

  decltype(auto) operator[](Id id) { return std::vector<T>::operator[](index_of(id)); }
  decltype(auto) operator[](Id id) const { return std::vector<T>::operator[](index_of(id)); }

  auto ids() const {
    return std::views::iota(std::size_t{0}, this->size()) | std::views::transform(id_at<Id>);
  }
  Id add(T element) {
    this->push_back(std::move(element));
    return id_at<Id>(this->size() - 1);
  }
};

// Counts a function's instructions, in the order of their addresses.
using Position = std::uint32_t;
enum class BlockId : std::uint32_t {};

// What a call is known to do, as a compiler's function attributes would say it: from the callee's
// name or declaration.
enum class CallAttribute : std::uint8_t {
  kOrdinary,
  kNeverReturns,
  kReturnsFirstArgument,  // memset
  kFillsFirstArgument,    // posix_memalign
};

struct CodeInstruction {
  std::uint64_t address = 0;
  decode::Effect effect;
  CallAttribute attribute = CallAttribute::kOrdinary;
};

using AttributeOfCall = std::function<CallAttribute(const CodeInstruction&)>;

// Empty if the function is too large, or is not a plain run of instructions.
std::vector<CodeInstruction> decode_function(const symbols::ElfFile& image,
                                             decode::InstructionSet set,
                                             std::vector<AddressRange> ranges,
                                             const AttributeOfCall& attribute_of);

// A function's basic blocks, and which dominate which.
//
// Jump tables are not read. Every jump through a register leads to one empty block, and that to
// every block which nothing else leads to. Code that is still not reached, such as a landing pad,
// starts afresh, and its ways back into the rest are left out.
class ControlFlow {
 public:
  struct Block {
    Position first = 0;
    Position end = 0;
    std::vector<BlockId> predecessors;
    bool is_root = false;  // it is empty, and nothing leads to it
  };

  ControlFlow(std::span<const CodeInstruction> code, std::uint64_t entry,
              decode::Register stack_pointer);

  const IdVector<BlockId, Block>& blocks() const { return blocks_; }
  // Each after all that lead to it, but for loops. The function's entry is under the first.
  const std::vector<BlockId>& order() const { return order_; }
  BlockId block_of(Position position) const { return block_of_[position]; }
  // Every way to `block` goes through `dominator`, or they are the same.
  bool dominates(BlockId dominator, BlockId block) const;

  std::uint64_t address_of(Position position) const { return addresses_[position]; }
  // Of the first instruction at or after `address`.
  Position position_from(std::uint64_t address) const;
  std::optional<Position> position_at(std::uint64_t address) const;

 private:
  using Edges = IdVector<BlockId, std::vector<BlockId>>;

  void find_blocks(std::span<const CodeInstruction> code, Position entry);
  Edges find_successors(std::span<const CodeInstruction> code, BlockId entry,
                        decode::Register stack_pointer);
  void add_tree(BlockId start, Edges& successors, IdVector<BlockId, bool>& reached);
  void find_dominators();

  std::vector<std::uint64_t> addresses_;
  std::vector<BlockId> block_of_;
  IdVector<BlockId, Block> blocks_;
  std::vector<BlockId> order_;
  // Each block's subtree of the dominator tree is a run of these numbers.
  IdVector<BlockId, std::uint32_t> subtree_start_;
  IdVector<BlockId, std::uint32_t> subtree_size_;
};

}  // namespace memprof::types
