#include "control_flow.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "memprof/base/invariant.h"

namespace memprof::types {
namespace {

using decode::Control;

constexpr std::uint64_t kLargestFunction = 512 << 10;
constexpr int kMostDominatorRounds = 16;
constexpr std::uint32_t kNotYet = UINT32_MAX;

bool falls_through(const CodeInstruction& instruction) {
  return instruction.effect.falls_through() &&
         instruction.attribute != CallAttribute::kNeverReturns;
}

// A jump that follows the release of the frame is a tail call.
bool releases_frame(std::span<const CodeInstruction> block, decode::Register stack_pointer) {
  bool releases = false;
  for (const CodeInstruction& instruction : block) {
    releases &= instruction.effect.control != Control::kCall;
    for (const decode::Operation& operation : instruction.effect.operations()) {
      if (operation.target == stack_pointer) {
        releases = operation.operands.constant > 0 || operation.operands.base != stack_pointer;
      }
    }
  }
  return releases;
}

}  // namespace

std::vector<CodeInstruction> decode_function(const symbols::ElfFile& image,
                                             decode::InstructionSet set,
                                             std::vector<AddressRange> ranges,
                                             const AttributeOfCall& attribute_of) {
  std::ranges::sort(ranges, {}, &AddressRange::start);
  std::vector<CodeInstruction> code;
  std::uint64_t bytes_left = kLargestFunction;
  std::uint64_t done = 0;
  for (const AddressRange& range : ranges) {
    const std::uint64_t size = range.end - range.start;
    if (size > bytes_left || range.start < std::exchange(done, range.end)) {
      return {};
    }
    bytes_left -= size;
    const std::vector<std::byte> bytes = image.read(range.start, size);
    for (std::size_t offset = 0; offset < size; offset += code.back().effect.length) {
      const auto effect =
          decode::decode_effect(set, Bytes(bytes).subspan(offset), range.start + offset);
      if (!effect) {
        return {};
      }
      CodeInstruction& instruction =
          code.emplace_back(CodeInstruction{range.start + offset, *effect});
      const bool leaves = effect->control == Control::kJump && effect->target &&
                          (*effect->target < range.start || *effect->target >= range.end);
      if (effect->control == Control::kCall || leaves) {
        instruction.attribute = attribute_of(instruction);
      }
    }
  }
  return code;
}

ControlFlow::ControlFlow(std::span<const CodeInstruction> code, std::uint64_t entry,
                         decode::Register stack_pointer) {
  invariant(!code.empty());
  for (const CodeInstruction& instruction : code) {
    addresses_.push_back(instruction.address);
  }
  const Position start = position_at(entry).value_or(0);
  find_blocks(code, start);
  const auto real_blocks = blocks_.ids();
  Edges successors = find_successors(code, block_of_[start], stack_pointer);
  IdVector<BlockId, bool> reached(blocks_.size());
  add_tree(block_of_[start], successors, reached);
  for (const BlockId block : real_blocks) {
    if (!reached[block]) {
      add_tree(block, successors, reached);
    }
  }
  find_dominators();
}

void ControlFlow::find_blocks(std::span<const CodeInstruction> code, Position entry) {
  std::vector<bool> leads(code.size() + 1);
  leads[0] = true;
  leads[entry] = true;
  for (Position position = 0; position < code.size(); ++position) {
    const decode::Effect& effect = code[position].effect;
    const bool ends_range = !position_at(code[position].address + effect.length);
    if (!falls_through(code[position]) || effect.control == Control::kBranch || ends_range) {
      leads[position + 1] = true;
    }
    if (const auto target = effect.target ? position_at(*effect.target) : std::nullopt;
        target && effect.control != Control::kCall) {
      leads[*target] = true;
    }
  }
  for (Position position = 0; position < code.size(); ++position) {
    if (leads[position]) {
      blocks_.push_back({position});
    }
    blocks_.back().end = position + 1;
    block_of_.push_back(id_at<BlockId>(blocks_.size() - 1));
  }
}

ControlFlow::Edges ControlFlow::find_successors(std::span<const CodeInstruction> code,
                                                BlockId entry, decode::Register stack_pointer) {
  const auto real_blocks = blocks_.ids();
  const BlockId dispatch = blocks_.add({});
  Edges successors(blocks_.size());
  IdVector<BlockId, bool> is_led_to(blocks_.size());
  is_led_to[entry] = true;
  IdVector<BlockId, bool> is_padding(blocks_.size());
  for (const BlockId block : real_blocks) {
    const auto body = code.subspan(blocks_[block].first, blocks_[block].end - blocks_[block].first);
    const CodeInstruction& last = body.back();
    const Control control = last.effect.control;
    is_padding[block] = std::ranges::all_of(body, [](const CodeInstruction& instruction) {
      return instruction.effect.control == Control::kPadding;
    });
    const auto lead_to = [&](std::optional<Position> position) {
      if (position) {
        successors[block].push_back(block_of_[*position]);
        is_led_to[block_of_[*position]] = true;
      }
    };
    if (falls_through(last)) {
      lead_to(position_at(last.address + last.effect.length));
    }
    if (control != Control::kCall && last.effect.target) {
      lead_to(position_at(*last.effect.target));
    } else if (control == Control::kJump && !releases_frame(body, stack_pointer)) {
      successors[block].push_back(dispatch);
    }
  }
  for (const BlockId block : real_blocks) {
    if (!is_led_to[block] && !is_padding[block]) {
      successors[dispatch].push_back(block);
    }
  }
  return successors;
}

void ControlFlow::add_tree(BlockId start, Edges& successors, IdVector<BlockId, bool>& reached) {
  const BlockId root = blocks_.add({.is_root = true});
  successors.push_back({start});
  std::vector<BlockId> finished;
  std::vector<std::pair<BlockId, std::size_t>> stack{{root, 0}};
  while (!stack.empty()) {
    const auto [block, next] = stack.back();
    if (next == successors[block].size()) {
      finished.push_back(block);
      stack.pop_back();
      continue;
    }
    ++stack.back().second;
    if (const BlockId successor = successors[block][next]; !reached[successor]) {
      reached[successor] = true;
      stack.emplace_back(successor, 0);
    }
  }
  std::vector<BlockId> members = finished;
  std::ranges::sort(members);
  for (const BlockId block : finished | std::views::reverse) {
    order_.push_back(block);
    for (const BlockId successor : successors[block]) {
      if (std::ranges::binary_search(members, successor)) {
        blocks_[successor].predecessors.push_back(block);
      }
    }
  }
}

// The iteration of Cooper, Harvey and Kennedy, on places in the order: a block's parent in the
// dominator tree is the nearest common ancestor of its predecessors. The tree is then numbered in
// preorder, so that "dominates" is a comparison of numbers.
void ControlFlow::find_dominators() {
  IdVector<BlockId, std::uint32_t> rank(blocks_.size());
  for (std::uint32_t place = 0; place < order_.size(); ++place) {
    rank[order_[place]] = place;
  }
  std::vector<std::uint32_t> parent(order_.size(), kNotYet);
  bool changed = true;
  for (int round = 0; changed && round < kMostDominatorRounds; ++round) {
    changed = false;
    for (std::uint32_t place = 0; place < order_.size(); ++place) {
      std::uint32_t common = blocks_[order_[place]].is_root ? place : kNotYet;
      for (const BlockId predecessor : blocks_[order_[place]].predecessors) {
        std::uint32_t other = rank[predecessor];
        if (parent[other] == kNotYet) {
          continue;
        }
        for (common = common == kNotYet ? other : common; common != other;) {
          std::uint32_t& later = common > other ? common : other;
          later = parent[later];
        }
      }
      changed |= std::exchange(parent[place], common) != common;
    }
  }
  // If that did not settle, each block dominates only itself.
  const auto has_parent = [&](std::uint32_t place) { return !changed && parent[place] != place; };
  subtree_size_.assign(blocks_.size(), 1);
  subtree_start_.assign(blocks_.size(), 0);
  for (auto place = static_cast<std::uint32_t>(order_.size()); place-- > 0;) {
    if (has_parent(place)) {
      subtree_size_[order_[parent[place]]] += subtree_size_[order_[place]];
    }
  }
  std::vector<std::uint32_t> next_free(order_.size());
  std::uint32_t next_tree = 0;
  for (std::uint32_t place = 0; place < order_.size(); ++place) {
    std::uint32_t& free = has_parent(place) ? next_free[parent[place]] : next_tree;
    subtree_start_[order_[place]] = free;
    next_free[place] = free + 1;
    free += subtree_size_[order_[place]];
  }
}

bool ControlFlow::dominates(BlockId dominator, BlockId block) const {
  return subtree_start_[block] - subtree_start_[dominator] < subtree_size_[dominator];
}

Position ControlFlow::position_from(std::uint64_t address) const {
  return static_cast<Position>(std::ranges::lower_bound(addresses_, address) - addresses_.begin());
}

std::optional<Position> ControlFlow::position_at(std::uint64_t address) const {
  const Position position = position_from(address);
  return position < addresses_.size() && addresses_[position] == address ? std::optional(position)
                                                                         : std::nullopt;
}

}  // namespace memprof::types
