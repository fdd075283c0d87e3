#include "memprof/decode/access_finder.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <unordered_map>
#include <utility>
#include <vector>

#include <tsl/robin_map.h>

#include "architecture.h"
#include "memprof/abi/user_registers.h"
#include "offset_table.h"
#include "same_object.h"

namespace memprof::decode {
namespace {

// Pieces overlap, so that whatever straddles two of them is whole in the first.
template <typename Visit>
void for_each_piece(const CodeImage& image, AddressRange range, Visit visit) {
  constexpr std::uint64_t kPieceBytes = 64 * 1024;
  for (std::uint64_t done = 0; done < range.size(); done += kPieceBytes) {
    const std::uint64_t address = range.start + done;
    visit(image.read(address, kPieceBytes + kMaxInstructionBytes), address);
  }
}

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

constexpr RegisterSlot kIpSlot = 8;
constexpr RegisterSlot kFlagsSlot = 9;
constexpr std::uint64_t kDirectionFlag = 1U << 10;
constexpr std::uint64_t kResumeFlag = 1U << 16;
constexpr std::uint64_t kSmallPageBytes = 4096;

// Whether a string instruction's next element is the first that it touches in some page.
bool enters_page(const DataAccess& access, std::uint64_t width, Bytes registers) {
  const auto address = access.operand.address(registers, 0);
  if (access.gap || !address) {
    return false;
  }
  const bool descends = (register_value(registers, kFlagsSlot).value_or(0) & kDirectionFlag) != 0;
  const std::uint64_t reached = descends ? *address : *address + width - 1;
  const std::uint64_t left_behind = descends ? *address + width : *address - 1;
  return reached / kSmallPageBytes != left_behind / kSmallPageBytes;
}

// Which access of a resumed instruction faulted. Nothing if it was only interrupted in place.
std::optional<DataAccess> faulting_access(const DecodedInstruction& resumed, Bytes registers) {
  if (enters_page(resumed.coming_access, resumed.access_width, registers)) {
    return resumed.coming_access;
  }
  if (resumed.string_source &&
      enters_page(*resumed.string_source, resumed.access_width, registers)) {
    return resumed.string_source;
  }
  // An interrupt between two repetitions may set the flag too.
  return resumed.repeat_counter ? std::nullopt : std::optional(resumed.coming_access);
}

}  // namespace

// The places in a binary's code that anything in the binary leads to: a branch, a jump table, a
// label whose address is taken. A function's own code does not show them all, since its cold part
// and hand-written neighbours jump into its middle. A false target costs one address and a missed
// one gives a wrong address, so this errs towards too many.
class JumpTargets {
 public:
  // Reads the whole image, a piece at a time, and keeps one bit for each byte of code.
  JumpTargets(const InstructionSetOps& ops, const CodeImage& image) {
    const auto segments = image.segments();
    for (const auto& segment : segments) {
      if (segment.executable) {
        segments_.push_back({segment.range, std::vector<bool>(segment.range.size())});
      }
    }

    CodeReferences found;
    for (const auto& segment : segments_) {
      for_each_piece(image, segment.range, [&](Bytes code, std::uint64_t address) {
        ops.find_references(code, address, found);
        for (const std::uint64_t target : found.targets) {
          mark(target);
        }
        found.targets.clear();
      });
    }
    std::ranges::sort(found.tables);
    found.tables.erase(std::unique(found.tables.begin(), found.tables.end()), found.tables.end());

    // Some linkers put constants in the same segment as code.
    for (const auto& segment : segments) {
      for_each_piece(image, segment.range, [&](Bytes bytes, std::uint64_t address) {
        mark_pointers(bytes, address);
        mark_tables(image, bytes, address, found.tables);
      });
    }
  }

  bool contains(std::uint64_t address) const {
    return std::ranges::any_of(segments_, [&](const CodeSegment& segment) {
      return segment.range.contains(address) && segment.is_target[address - segment.range.start];
    });
  }

 private:
  struct CodeSegment {
    AddressRange range;
    std::vector<bool> is_target;
  };

  // False if the address is not in code.
  bool mark(std::uint64_t address) {
    for (CodeSegment& segment : segments_) {
      if (segment.range.contains(address)) {
        segment.is_target[address - segment.range.start] = true;
        return true;
      }
    }
    return false;
  }

  bool is_code(std::uint64_t address) const {
    return std::ranges::any_of(
        segments_, [&](const CodeSegment& segment) { return segment.range.contains(address); });
  }

  // Tables of absolute addresses, as for computed goto. Where the loader fills one in, the address
  // is a relocation's addend, which is also an aligned word in a loaded segment.
  void mark_pointers(Bytes bytes, std::uint64_t address) {
    constexpr std::size_t kWord = sizeof(std::uint64_t);
    for (std::size_t i = -address % kWord; i + kWord <= bytes.size(); i += kWord) {
      mark(load<std::uint64_t>(&bytes[i]));
    }
  }

  void mark_tables(const CodeImage& image, Bytes bytes, std::uint64_t address,
                   const std::vector<std::uint64_t>& tables) {
    for (auto table = std::ranges::lower_bound(tables, address);
         table != tables.end() && *table - address + sizeof(std::int32_t) <= bytes.size();
         ++table) {
      // Most are strings and other data, which the first entry shows without another read.
      const auto first_entry = load<std::int32_t>(&bytes[*table - address]);
      if (is_code(*table + static_cast<std::uint64_t>(first_entry))) {
        follow_table(image, {.range = table_extent(*table, tables), .base = *table},
                     [this](std::uint64_t target) { return mark(target); });
      }
    }
  }

  std::vector<CodeSegment> segments_;
};

// What an interrupt at one place says, whatever the registers hold.
struct InterruptPoint {
  DataAccess access;
  std::uint8_t bytes_back = 0;  // to the start of the accessing instruction
  std::optional<RegisterSlot> repeat_counter;
  std::optional<MemoryOperand> same_object;
};

// A timer interrupts between two instructions, and the time belongs to the one that just ran. That
// is the one before the interrupted place, unless control could have come from elsewhere: after a
// call, or at the target of any jump in the binary. So the function is decoded from its start to
// find the previous instruction, and the place is checked against the jump targets. What comes of
// that does not depend on the registers, and is kept; each sample then only evaluates an operand.
class AccessFinder::InterruptPoints {
 public:
  InterruptPoints(InstructionSet set, std::unique_ptr<CodeImage> image)
      : set_(set), ops_(ops_of(set)), image_(std::move(image)) {}

  const InterruptPoint& at(std::uint64_t address) {
    auto point = points_.find(address);
    if (point == points_.end()) {
      if (points_.size() >= kMostPlacesKept) {
        points_.clear();
      }
      point = points_.emplace(address, work_out(address)).first;
    }
    return point->second;
  }

  // The registers have said that an instruction starts there, so no function need be walked.
  const std::optional<DecodedInstruction>& resumed_at(std::uint64_t address) {
    if (resumed_.size() >= kMostPlacesKept) {
      resumed_.clear();
    }
    const auto [entry, is_new] = resumed_.try_emplace(address);
    if (is_new) {
      entry->second = ops_.decode(image_->read(address, kMaxInstructionBytes));
    }
    return entry->second;
  }

 private:
  // A compiler is caught at new places for hours. Functions stay laid out, which takes little more
  // than their code, so a place is quick to work out again.
  static constexpr std::size_t kMostPlacesKept = 1 << 16;

  static InterruptPoint without_address(TimerGap gap) {
    return {.access = DataAccess::without_address(gap)};
  }

  InterruptPoint work_out(std::uint64_t address) {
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

  InterruptPoint look_back(const FunctionLayout& function, std::size_t offset) {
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

  InterruptPoint point_of(const DecodedInstruction& accessing, const FunctionLayout& function,
                          std::size_t start, std::size_t interrupted) const {
    InterruptPoint point{accessing.access, static_cast<std::uint8_t>(interrupted - start)};
    if (point.access.gap == TimerGap::kOverwritten && point.access.op == abi::kOpLoad) {
      point.same_object =
          same_object_operand(set_, function, start, accessing.coming_access.operand);
    }
    return point;
  }

  std::optional<DecodedInstruction> instruction_before(const FunctionLayout& function,
                                                       std::size_t offset) const {
    while (offset > 0) {
      if (function.starts[--offset]) {
        return ops_.decode(Bytes(function.code).subspan(offset));
      }
    }
    return std::nullopt;
  }

  bool is_jump_target(const FunctionLayout& function, std::size_t offset) {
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

  bool may_start_instruction(std::uint64_t address) {
    const auto range = image_->function_at(address);
    const FunctionLayout* function = range ? layout_of(*range) : nullptr;
    return function == nullptr || !function->range.contains(address) ||
           function->starts[address - range->start];
  }

  // Null if the function cannot be read or decoded.
  const FunctionLayout* layout_of(AddressRange range) {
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

  InstructionSet set_;
  const InstructionSetOps& ops_;
  std::unique_ptr<CodeImage> image_;
  std::optional<JumpTargets> jump_targets_;
  std::unordered_map<std::uint64_t, std::optional<FunctionLayout>> layouts_;  // by start
  std::unordered_map<std::uint64_t, std::optional<DecodedInstruction>> resumed_;
  // Instruction addresses share their low bits, which a prime number of buckets spreads out.
  tsl::robin_pg_map<std::uint64_t, InterruptPoint> points_;
};

AccessFinder::AccessFinder(InstructionSet set, std::unique_ptr<CodeImage> image)
    : points_(std::make_unique<InterruptPoints>(set, std::move(image))) {}

AccessFinder::~AccessFinder() = default;

RebuiltAccess AccessFinder::rebuild(std::uint64_t image_address, std::uint64_t ip,
                                    Bytes registers) {
  if (resumed_instruction(registers)) {
    const std::optional<DecodedInstruction>& resumed = points_->resumed_at(image_address);
    if (const auto faulting = resumed ? faulting_access(*resumed, registers)
                                      : DataAccess::without_address(TimerGap::kUnsupported)) {
      RebuiltAccess rebuilt = evaluate(*faulting, ip, registers);
      rebuilt.is_fault = true;
      return rebuilt;
    }
  }
  const InterruptPoint& point = points_->at(image_address);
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

std::optional<std::uint64_t> resumed_instruction(Bytes registers) {
  const bool is_x86 =
      registers.size() == std::popcount(abi::kUserRegistersX86) * sizeof(std::uint64_t);
  if (!is_x86 || (*register_value(registers, kFlagsSlot) & kResumeFlag) == 0) {
    return std::nullopt;
  }
  return register_value(registers, kIpSlot);
}

}  // namespace memprof::decode
