#include "agents/raw_system_calls.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <map>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "memprof/base/draft_file.h"
#include "memprof/decode/effect.h"
#include "memprof/symbols/frame_table.h"

// Decoding a large program takes seconds, so the search narrows in three steps. It finds the bytes
// of the instruction. It drops those that no run of instructions leads to, which is nearly all of
// them. Only then does it decode the function around them, and follow the register that holds the
// call's number backwards along every path, to the constants that it was given.
namespace memprof::capture {
namespace {

using decode::InstructionSet;
using decode::Register;

constexpr std::uint64_t kChunkBytes = 64 << 10;
constexpr std::size_t kBlockBytes = 128;
constexpr std::uint64_t kMaxFunctionBytes = 1 << 20;
// Several times as many as libc has. A file with more is taken for a hazard, to bound the time.
constexpr std::size_t kMaxExaminedSites = 2048;
// x86 decoding falls into step within a few instructions, wherever it starts.
constexpr std::uint64_t kLeadInBytes = 48;
// How far to each side stands in for a function that has no unwind entry.
constexpr std::uint64_t kWindowBytes = 512;

struct SystemCallAbi {
  InstructionSet set;
  std::string_view instruction;
  std::uint64_t alignment;
  Register number;
  std::span<const std::uint32_t> hazards;
};

// mmap, mprotect, rt_sigaction, sigaltstack, personality, prctl, seccomp, userfaultfd and
// pkey_mprotect. A mapping may be of a device, or for generated code.
constexpr auto kX86Hazards =
    std::to_array<std::uint32_t>({9, 10, 13, 131, 135, 157, 317, 323, 329});
// personality, prctl, mmap, mprotect, seccomp and pkey_mprotect: the agent has no signal and no
// run-ahead there.
constexpr auto kArm64Hazards = std::to_array<std::uint32_t>({92, 167, 222, 226, 277, 288});
constexpr SystemCallAbi kX86Abi{InstructionSet::kX86, "\x0f\x05", 1, 0, kX86Hazards};
constexpr SystemCallAbi kArm64Abi{InstructionSet::kArm64, {"\x01\0\0\xd4", 4}, 4, 8, kArm64Hazards};

// The earliest address, from `first` on, at which a run of instructions that ends at `site` starts.
// Where no function's start is known, zeros are taken for the padding before one: an odd number of
// them would decode as instructions, and swallow its first.
std::uint64_t earliest_start(const symbols::ElfFile& file, const SystemCallAbi& abi,
                             std::uint64_t first, std::uint64_t site, bool is_in_function) {
  const std::vector<std::byte> bytes = file.read(first, site - first);
  std::vector<bool> leads_to_site(bytes.size() + 1);
  std::size_t earliest = bytes.size();
  leads_to_site[earliest] = true;
  for (std::size_t at = earliest;
       at >= abi.alignment && at + decode::kMaxInstructionBytes > earliest;) {
    at -= abi.alignment;
    const auto effect = decode::decode_effect(abi.set, Bytes(bytes).subspan(at), 0);
    const bool is_padding =
        !is_in_function && abi.set == InstructionSet::kX86 && bytes[at] == std::byte{0};
    if (effect && !is_padding && leads_to_site[at + effect->length]) {
      leads_to_site[at] = true;
      earliest = at;
    }
  }
  return first + earliest;
}

class DecodedFunction {
 public:
  DecodedFunction(const symbols::ElfFile& file, const SystemCallAbi& abi, AddressRange bounds)
      : abi_(abi), bounds_(bounds), bytes_(file.read(bounds.start, bounds.end - bounds.start)) {
    for (std::size_t at = 0; at < bytes_.size(); at += code_.back().effect.length) {
      auto effect = decode::decode_effect(abi.set, Bytes(bytes_).subspan(at), bounds.start + at);
      if (!effect) {
        effect.emplace().length = 1;
        effect->control = decode::Control::kTrap;
        has_data_ = true;
      } else if (effect->target && effect->control != decode::Control::kCall) {
        jumps_.emplace(*effect->target, code_.size());
      } else if (effect->control == decode::Control::kJump) {
        indirect_jumps_.push_back(code_.size());
      }
      code_.push_back({bounds.start + at, *effect});
    }
  }

  const AddressRange& bounds() const { return bounds_; }

  bool is_hazard(std::uint64_t site, bool has_unwind_entry) const {
    const auto found = std::ranges::lower_bound(code_, site, {}, &Instruction::address);
    if (found == code_.end() || found->address != site) {
      return false;
    }
    const auto index = static_cast<std::size_t>(found - code_.begin());
    // The four aligned bytes of arm64's instruction are too rare in data to doubt.
    const bool may_be_data = abi_.set == InstructionSet::kX86 && (has_data_ || !has_unwind_entry);
    return (!may_be_data || follows_move_of_number(index)) && may_have_hazardous_number(index);
  }

 private:
  struct Instruction {
    std::uint64_t address;
    decode::Effect effect;
  };

  // The call's number is `addend` more than what `holder` has just before instruction `index`.
  struct Source {
    std::size_t index;
    Register holder;
    std::uint32_t addend;
  };

  static bool goes_on(const decode::Effect& effect) {
    return effect.control != decode::Control::kJump && effect.control != decode::Control::kReturn &&
           effect.control != decode::Control::kTrap;
  }

  static const decode::Operation* assignment(const decode::Effect& effect, Register target) {
    const auto operations = effect.operations();
    const auto found = std::ranges::find_if(operations, [&](const decode::Operation& each) {
      return each.target == target && each.kind != decode::Operation::Kind::kStore;
    });
    return found != operations.end() ? &*found : nullptr;
  }

  // A compiler keeps a number in a register across a call only if the callee leaves it alone.
  bool clobbers(const decode::Effect& effect, Register target) const {
    return (effect.clobbered >> target & 1U) != 0 ||
           (effect.control == decode::Control::kCall &&
            target == decode::calling_convention(abi_.set).result);
  }

  // Most data decodes as x86 too, but seldom as a move of a whole number into place and a call.
  bool follows_move_of_number(std::size_t index) const {
    for (; index > 0 && goes_on(code_[index - 1].effect); --index) {
      const auto& [address, effect] = code_[index - 1];
      if (clobbers(effect, abi_.number) || assignment(effect, abi_.number) != nullptr) {
        const std::string text =
            decode::instruction_text(abi_.set, Bytes(bytes_).subspan(address - bounds_.start),
                                     address)
                .value_or("");
        return (text.starts_with("mov") || text.starts_with("cmov") || text.starts_with("lea")) &&
               (text.ends_with("%eax") || text.ends_with("%rax"));
      }
    }
    return false;
  }

  // Jump tables are not read: what nothing else leads to follows every indirect jump.
  std::vector<std::size_t> predecessors(std::size_t index) const {
    std::vector<std::size_t> found;
    for (auto [jump, end] = jumps_.equal_range(code_[index].address); jump != end; ++jump) {
      found.push_back(jump->second);
    }
    std::size_t before = index;
    while (before > 0 && code_[before - 1].effect.control == decode::Control::kPadding &&
           !jumps_.contains(code_[before - 1].address)) {
      --before;
    }
    if (before == 0) {
      return {};
    }
    if (goes_on(code_[before - 1].effect)) {
      found.push_back(before - 1);
    }
    return found.empty() ? indirect_jumps_ : found;
  }

  // Adds where the number was before instruction `from.index`. False if it may be a hazard.
  bool step_back(Source from, std::vector<Source>& pending) const {
    const decode::Effect& effect = code_[from.index].effect;
    const decode::Operation* operation = assignment(effect, from.holder);
    if (operation == nullptr) {
      pending.push_back(from);
      return !clobbers(effect, from.holder);
    }
    const decode::RegisterSum& sum = operation->operands;
    if (operation->kind == decode::Operation::Kind::kSelect) {
      for (const auto& choice : {sum.base, sum.index}) {
        pending.push_back({from.index, choice.value_or(decode::kScratchRegister), from.addend});
      }
      return true;
    }
    if (operation->kind != decode::Operation::Kind::kSum || sum.index || sum.is_in_image) {
      return false;
    }
    const std::uint32_t value = from.addend + static_cast<std::uint32_t>(sum.constant);
    if (sum.base) {
      pending.push_back({from.index, *sum.base, value});
      return true;
    }
    return std::ranges::find(abi_.hazards, value) == abi_.hazards.end();
  }

  bool may_have_hazardous_number(std::size_t call) const {
    std::map<std::pair<std::size_t, Register>, std::uint32_t> addends;
    for (std::vector<Source> pending{{call, abi_.number, 0}}; !pending.empty();) {
      const auto [index, holder, addend] = pending.back();
      pending.pop_back();
      const auto [known, is_new] = addends.try_emplace({index, holder}, addend);
      if (!is_new && known->second == addend) {
        continue;
      }
      // The number changes around a loop, or comes from memory or from outside the function.
      const std::vector<std::size_t> before = predecessors(index);
      if (!is_new || holder == decode::kScratchRegister || before.empty()) {
        return true;
      }
      for (const std::size_t each : before) {
        if (!step_back({each, holder, addend}, pending)) {
          return true;
        }
      }
    }
    return false;
  }

  const SystemCallAbi& abi_;
  AddressRange bounds_;
  std::vector<std::byte> bytes_;
  std::vector<Instruction> code_;
  std::multimap<std::uint64_t, std::size_t> jumps_;  // by target
  std::vector<std::size_t> indirect_jumps_;
  bool has_data_ = false;
};

// Sections are preferred because some linkers put read-only data in the executable segment.
std::vector<AddressRange> code_ranges(const symbols::ElfFile& file) {
  std::vector<AddressRange> ranges;
  for (const symbols::ElfSection& section : file.sections()) {
    if ((section.flags & SHF_EXECINSTR) != 0 && section.type != SHT_NOBITS) {
      ranges.push_back({section.address, section.address + section.size});
    }
  }
  if (ranges.empty()) {
    for (const symbols::Segment& segment : file.segments()) {
      if (segment.executable) {
        ranges.push_back({segment.address, segment.address + segment.file_size});
      }
    }
  }
  return ranges;
}

// Written so that it is vectorized: memmem takes a nanosecond a byte for so short a needle.
bool has_pair(const char* block, char first, char second) {
  unsigned char found = 0;
  for (std::size_t at = 0; at < kBlockBytes; ++at) {
    found |= static_cast<unsigned char>((block[at] == first) & (block[at + 1] == second));
  }
  return found != 0;
}

std::vector<std::uint64_t> find_bytes(const symbols::ElfFile& file, const SystemCallAbi& abi,
                                      AddressRange range) {
  std::vector<std::uint64_t> sites;
  const std::string_view wanted = abi.instruction;
  for (std::uint64_t start = range.start; start < range.end; start += kChunkBytes) {
    const auto bytes = file.read(start, std::min(kChunkBytes + wanted.size(), range.end - start));
    const std::string_view chunk(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    for (std::size_t block = 0; block < std::min(chunk.size(), kChunkBytes); block += kBlockBytes) {
      if (block + kBlockBytes < chunk.size() && !has_pair(&chunk[block], wanted[0], wanted[1])) {
        continue;
      }
      for (std::size_t at = block; at < std::min(block + kBlockBytes, chunk.size()); ++at) {
        if (chunk[at] == wanted[0] && chunk.substr(at).starts_with(wanted) &&
            (start + at) % abi.alignment == 0) {
          sites.push_back(start + at);
        }
      }
    }
    if (bytes.size() < kChunkBytes) {
      break;
    }
  }
  return sites;
}

bool has_hazard(const symbols::ElfFile& file, const SystemCallAbi& abi) {
  // Its code may not stay as it is in the file.
  if (std::ranges::any_of(file.segments(), [](const symbols::Segment& segment) {
        return segment.executable && segment.writable;
      })) {
    return true;
  }
  std::optional<symbols::FrameTable> frames;
  std::optional<DecodedFunction> function;
  std::size_t examined = 0;
  for (const AddressRange& range : code_ranges(file)) {
    for (const std::uint64_t site : find_bytes(file, abi, range)) {
      const auto back = [&](std::uint64_t by) { return site - std::min(by, site - range.start); };
      if (!frames) {
        frames.emplace(file);
      }
      const auto bounds = frames->find(site);
      const bool is_bounded = bounds && bounds->end - bounds->start <= kMaxFunctionBytes;
      if (is_bounded) {
        const std::uint64_t first = std::max(back(kLeadInBytes), bounds->start);
        if (earliest_start(file, abi, first, site, true) >= first + decode::kMaxInstructionBytes) {
          continue;
        }
        if (!function || function->bounds().start != bounds->start ||
            function->bounds().end != bounds->end) {
          function.emplace(file, abi, *bounds);
        }
      } else {
        function.emplace(file, abi,
                         AddressRange{earliest_start(file, abi, back(kWindowBytes), site, false),
                                      site + std::min(kWindowBytes, range.end - site)});
      }
      if (++examined > kMaxExaminedSites || function->is_hazard(site, is_bounded)) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

bool makes_hazardous_system_calls(int fd) noexcept {
  try {
    const auto file = symbols::ElfFile::open(descriptor_path(fd));
    const auto set =
        file ? decode::instruction_set_of(file->is_64_bit(), file->machine()) : std::nullopt;
    return set && has_hazard(*file, set == InstructionSet::kX86 ? kX86Abi : kArm64Abi);
  } catch (const std::bad_alloc&) {
    return true;  // the answer that cannot harm the program
  }
}

}  // namespace memprof::capture
