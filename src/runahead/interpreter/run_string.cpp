#include <algorithm>

#include "runahead/interpreter/flags.h"
#include "runahead/interpreter/interpreter.h"

// A repeated instruction stays at its ip until its count runs out, as it does for an interrupt.
namespace memprof::runahead {
namespace {

// What copying a line would take as a loop, so that a long copy uses up a burst as a loop would.
constexpr unsigned kInstructionsPerLine = 4;

// How many elements a copy or a fill can do in one step: the processor moves whole lines too.
std::uint64_t elements_at_once(const Interpreter& machine, const Instruction& in,
                               std::uint64_t source, std::uint64_t remaining) {
  const std::uint64_t destination = machine.registers[kRdi];
  const bool overlaps = in.op == Op::kMovs && destination - source < kLineBytes;
  if ((in.op != Op::kMovs && in.op != Op::kStos) || overlaps || (machine.flags & kDirection) != 0) {
    return 1;
  }
  return std::clamp<std::uint64_t>((kLineBytes - destination % kLineBytes) / in.size, 1, remaining);
}

void write_elements(Interpreter& machine, const Instruction& in, Interpreter::Address source,
                    unsigned size) {
  std::uint8_t bytes[kLineBytes] = {};
  if (in.op == Op::kMovs) {
    machine.load_bytes(source, low_bits(size), bytes);
  } else {
    const std::uint64_t value = machine.read(kRax, in.size);
    for (unsigned offset = 0; offset < size; offset += in.size) {
      write_element(bytes + offset, in.size, value);
    }
  }
  machine.store_bytes(machine.address_in(kRdi), low_bits(size), bytes);
}

}  // namespace

void run_string(Interpreter& machine, const Instruction& instruction) {
  const Instruction& in = instruction;
  if (in.memory.is_32_bit) {
    return machine.stop(BurstEnd::kUnsupported);
  }
  const bool repeats = in.repeat != Repeat::kOnce;
  const std::uint64_t remaining = repeats ? machine.read(kRcx, 8) : 1;
  if (!machine.can_decide() || remaining == 0) {
    return;
  }
  const Interpreter::Address source =
      machine.address_of({.base = kRsi, .segment = in.memory.segment});
  const std::uint64_t count = elements_at_once(machine, in, source.value, remaining);
  const auto size = static_cast<unsigned>(count * in.size);
  bool goes_on = repeats && count < remaining;
  if (in.op == Op::kLods) {
    machine.write(kRax, size, machine.load(source, size));
  } else if (in.op == Op::kMovs || in.op == Op::kStos) {
    write_elements(machine, in, source, size);
    machine.instructions += count > 1 ? kInstructionsPerLine - 1 : 0;
  } else {
    const std::uint64_t a =
        in.op == Op::kCmps ? machine.load(source, size) : machine.read(kRax, size);
    const std::uint64_t b = machine.load(machine.address_in(kRdi), size);
    machine.set_flags(kStatusFlags, difference_flags(a, b, a - b, size));
    goes_on = goes_on && machine.can_decide() && (a == b) == (in.repeat == Repeat::kWhileEqual);
  }
  const std::uint64_t advance = (machine.flags & kDirection) != 0 ? -std::uint64_t{size} : size;
  machine.advance(kRsi, in.op == Op::kStos || in.op == Op::kScas ? 0 : advance);
  machine.advance(kRdi, in.op == Op::kLods ? 0 : advance);
  machine.registers[kRcx] -= repeats ? count : 0;
  if (goes_on) {
    machine.registers[kNextIp] = machine.ip;
  }
}

}  // namespace memprof::runahead
