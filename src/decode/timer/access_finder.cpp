#include "memprof/decode/access_finder.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include <tsl/robin_map.h>

#include "architecture.h"
#include "jump_targets.h"
#include "memprof/decode/page_fault.h"
#include "same_object.h"

namespace memprof::decode {
namespace {

RebuiltAccess evaluate(const DataAccess& access, std::uint64_t ip, Bytes registers) {
  RebuiltAccess rebuilt{.ip = ip, .op = access.op, .gap = access.gap};
  if (!rebuilt.gap) {
    if (const auto address = access.operand.address(registers, ip)) {
      rebuilt.address = *address;
    } else {
      rebuilt.gap = TimerGap::kUnsupported;
    }
  }
  return rebuilt;
}

}  // namespace

// A timer interrupts between two instructions, and the time belongs to the one that just ran. That
// is the one before the interrupted place, unless control could have come from elsewhere: after a
// call, or at the target of any jump in the binary. So the function is decoded from its start to
// find the previous instruction, and the place is checked against the jump targets. What comes of
// that does not depend on the registers, and is kept; each sample then only evaluates an operand.
class AccessFinder::InterruptPoints {
 public:
  // What an interrupt at one place says, whatever the registers hold.
  struct InterruptPoint {
    DataAccess access;
    std::uint8_t bytes_back = 0;  // to the start of the accessing instruction
    std::optional<RegisterSlot> repeat_counter;
    std::optional<MemoryOperand> same_object;
  };

  InterruptPoints(InstructionSet set, std::unique_ptr<CodeImage> image)
      : set_(set), ops_(ops_of(set)), image_(std::move(image)) {}

  const InterruptPoint& at(std::uint64_t address) {
    auto point = points_.find(address);
    if (point == points_.end()) {
      point = points_.emplace(address, work_out(address)).first;
    }
    return point->second;
  }

  // The registers have said that an instruction starts there, so no function need be walked.
  const std::optional<Instruction>& resumed_at(std::uint64_t address) {
    const auto [entry, is_new] = resumed_.try_emplace(address);
    if (is_new) {
      entry->second = ops_.decode(image_->read(address, kMaxInstructionBytes));
    }
    return entry->second;
  }

 private:
  static InterruptPoint without_address(TimerGap gap) {
    return {.access = DataAccess::without_address(gap)};
  }

  InterruptPoint work_out(std::uint64_t address);
  InterruptPoint look_back(const FunctionLayout& function, std::size_t offset);
  InterruptPoint point_of(const Instruction& accessing, const FunctionLayout& function,
                          std::size_t start, std::size_t interrupted) const;
  std::optional<Instruction> instruction_before(const FunctionLayout& function,
                                                std::size_t offset) const;
  bool is_jump_target(const FunctionLayout& function, std::size_t offset);
  bool may_start_instruction(std::uint64_t address);
  const FunctionLayout* layout_of(AddressRange range);

  InstructionSet set_;
  const InstructionSetOps& ops_;
  std::unique_ptr<CodeImage> image_;
  std::optional<JumpTargets> jump_targets_;
  std::unordered_map<std::uint64_t, std::optional<FunctionLayout>> layouts_;  // by start
  std::unordered_map<std::uint64_t, std::optional<Instruction>> resumed_;
  // Instruction addresses share their low bits, which a prime number of buckets spreads out.
  tsl::robin_pg_map<std::uint64_t, InterruptPoint> points_;
};

AccessFinder::InterruptPoints::InterruptPoint AccessFinder::InterruptPoints::work_out(
    std::uint64_t address) {
  const auto range = image_->function_at(address);
  if (!range) {
    return without_address(TimerGap::kNoFunction);
  }
  const FunctionLayout* function = layout_of(*range);
  const std::size_t offset = address - range->start;
  if (function == nullptr || !function->range.contains(address) || !function->starts[offset]) {
    return without_address(TimerGap::kUnsupported);
  }
  const auto interrupted = ops_.decode(Bytes(function->code).subspan(offset));
  if (interrupted && interrupted->repeat_counter) {
    return {.access = interrupted->access, .repeat_counter = interrupted->repeat_counter};
  }
  return offset == 0 ? without_address(TimerGap::kAfterCall) : look_back(*function, offset);
}

AccessFinder::InterruptPoints::InterruptPoint AccessFinder::InterruptPoints::look_back(
    const FunctionLayout& function, std::size_t offset) {
  const auto previous = instruction_before(function, offset);
  if (!previous) {
    return without_address(TimerGap::kUnsupported);
  }
  if (previous->flow == Flow::kCall) {
    return without_address(TimerGap::kAfterCall);
  }
  if (previous->flow == Flow::kJump || is_jump_target(function, offset)) {
    return without_address(TimerGap::kJumpTarget);
  }
  if (previous->flow == Flow::kBranch) {
    // No interrupt comes between the halves of a fused pair, so the wait for its load shows here.
    const std::size_t branch = offset - previous->length;
    const auto compare = instruction_before(function, branch);
    if (compare && compare->fuses_with_branch && !is_jump_target(function, branch)) {
      return point_of(*compare, function, branch - compare->length, offset);
    }
  }
  if (previous->repeat_counter) {
    // It has moved its pointers, by a count that is gone and may have been zero.
    return {DataAccess::without_address(TimerGap::kOverwritten, previous->access.op),
            previous->length};
  }
  return point_of(*previous, function, offset - previous->length, offset);
}

AccessFinder::InterruptPoints::InterruptPoint AccessFinder::InterruptPoints::point_of(
    const Instruction& accessing, const FunctionLayout& function, std::size_t start,
    std::size_t interrupted) const {
  InterruptPoint point{accessing.access, static_cast<std::uint8_t>(interrupted - start)};
  if (point.access.gap == TimerGap::kOverwritten && point.access.op == abi::kOpLoad) {
    point.same_object = same_object_operand(set_, function, start, accessing.coming_access.operand);
  }
  return point;
}

std::optional<Instruction> AccessFinder::InterruptPoints::instruction_before(
    const FunctionLayout& function, std::size_t offset) const {
  while (offset > 0) {
    if (function.starts[--offset]) {
      return ops_.decode(Bytes(function.code).subspan(offset));
    }
  }
  return std::nullopt;
}

bool AccessFinder::InterruptPoints::is_jump_target(const FunctionLayout& function,
                                                   std::size_t offset) {
  if (function.targets[offset]) {
    return true;
  }
  if (!jump_targets_) {
    jump_targets_.emplace(ops_, *image_);
  }
  const std::uint64_t address = function.range.start + offset;
  return jump_targets_->contains(address) ||
         std::ranges::any_of(ops_.short_branches_to(address, *image_),
                             [this](std::uint64_t from) { return may_start_instruction(from); });
}

bool AccessFinder::InterruptPoints::may_start_instruction(std::uint64_t address) {
  const auto range = image_->function_at(address);
  const FunctionLayout* function = range ? layout_of(*range) : nullptr;
  return function == nullptr || !function->range.contains(address) ||
         function->starts[address - range->start];
}

// Null if the function cannot be read or decoded.
const FunctionLayout* AccessFinder::InterruptPoints::layout_of(AddressRange range) {
  const auto [entry, is_new] = layouts_.try_emplace(range.start);
  std::optional<FunctionLayout>& layout = entry->second;
  if (is_new) {
    layout.emplace(range, image_->read(range.start, range.size()));
    if (layout->code.size() != range.size() || !ops_.lay_out(*layout, *image_)) {
      layout.reset();
    }
  }
  return layout ? &*layout : nullptr;
}

AccessFinder::AccessFinder(InstructionSet set, std::unique_ptr<CodeImage> image)
    : points_(std::make_unique<InterruptPoints>(set, std::move(image))) {}

AccessFinder::~AccessFinder() = default;

RebuiltAccess AccessFinder::rebuild(std::uint64_t image_address, std::uint64_t ip,
                                    Bytes registers) {
  if (resumed_instruction(registers)) {
    const std::optional<Instruction>& resumed = points_->resumed_at(image_address);
    if (const auto faulting = resumed ? faulting_access(*resumed, registers)
                                      : DataAccess::without_address(TimerGap::kUnsupported)) {
      RebuiltAccess rebuilt = evaluate(*faulting, ip, registers);
      rebuilt.is_fault = true;
      return rebuilt;
    }
  }
  const InterruptPoints::InterruptPoint& point = points_->at(image_address);
  const DataAccess& access = point.access;
  if (point.repeat_counter && register_value(registers, *point.repeat_counter) == 0) {
    return {.ip = ip, .op = abi::kOpNone, .gap = TimerGap::kNotMemory};
  }
  const bool is_access = (access.op & (abi::kOpLoad | abi::kOpStore)) != 0;
  RebuiltAccess rebuilt = evaluate(access, is_access ? ip - point.bytes_back : ip, registers);
  if (point.same_object) {
    rebuilt.same_object = same_object_address(*point.same_object, registers);
  }
  return rebuilt;
}

}  // namespace memprof::decode
