// The input is a byte of choices, and then bytes that serve as a frame table, registers and a
// stack.

#include <algorithm>
#include <vector>

#include "memprof/abi/user_registers.h"
#include "memprof/unwind/sampled_stack.h"
#include "memprof/unwind/walk.h"
#include "require.h"

namespace memprof::fuzz {
namespace {

void check_unwinding(Bytes input) {
  ByteCursor cursor(input);
  const auto choices = cursor.read<std::uint8_t>();
  const unwind::Architecture architecture = (choices & 1) != 0 ? unwind::kX86 : unwind::kArm64;
  const unwind::TableBytes table{cursor.rest()};
  const unwind::FrameSection section{table.reader(), (choices & 2) != 0, (choices & 4) != 0};

  std::vector<unwind::FrameEntry> entries;
  unwind::FrameEntry entry;
  for (std::uint64_t at = 0; unwind::read_next_entry(section, at, entry);) {
    require(entry.at < input.size(), "an entry starts in its section");
    if (entry.end != 0) {
      entries.push_back(entry);
    }
  }
  unwind::section_of_header(section, 0);
  const unwind::FrameEntry found = unwind::search_header(section, 0, choices);
  require(found.end == 0 || found.covers(choices), "a search gives an entry that has the address");

  // Any address is given to some entry, so that a walk goes on.
  const auto rule_at = [&](std::uint64_t address) {
    if (entries.empty() || address % 8 == 0) {
      return unwind::FrameRule{};
    }
    const unwind::FrameEntry& some = entries[address % entries.size()];
    return unwind::read_frame_rule(section, architecture, some,
                                   some.start + address % (some.end - some.start));
  };
  const Bytes words = input.last(input.size() / 8 * 8);
  const std::vector<std::uint64_t> chain{abi::kContextUser, choices / 8U, 1, 2};
  const abi::Sample sample{.callchain = std::as_bytes(std::span(chain)),
                           .regs_abi = abi::kRegsAbi64,
                           .user_regs = words.last(std::min<std::size_t>(words.size(), 33 * 8)),
                           .user_stack = words};
  const abi::EventAttr attr{.sample_regs_user = architecture == unwind::kX86
                                                    ? abi::kUserRegistersX86
                                                    : abi::kUserRegistersArm64};
  ByteBuffer storage;
  const Bytes unwound = unwind::unwind_sample(architecture, attr, sample, rule_at, storage);
  require(unwound.size() <= 8 * (3 + 2 * unwind::kMaxCallers), "a chain fits its record");
}

}  // namespace
}  // namespace memprof::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  memprof::fuzz::check_unwinding(std::as_bytes(std::span(data, size)));
  return 0;
}
