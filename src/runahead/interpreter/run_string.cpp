#include <algorithm>

#include "runahead/interpreter/flags.h"
#include "runahead/interpreter/interpreter.h"

// A repeated instruction stays at its ip until its count runs out, as it does for an interrupt.
namespace memprof::runahead {
namespace {

// What copying a line would take as a loop, so that a long copy uses up a burst as a loop would.
constexpr unsigned kInstructionsPerLine = 4;

// How many elements a copy or a fill can do in one step: the processor moves whole lines too.
std::uint64_t elements_at_once(const Interpreter& interpreter, const Instruction& in,
                               std::uint64_t source, std::uint64_t remaining) {
  const std::uint64_t destination = interpreter.registers[kRdi];
  const bool overlaps = in.op == Op::kMovs && destination - source < kLineBytes;
  if ((in.op != Op::kMovs && in.op != Op::kStos) || overlaps ||
      (interpreter.flags & kDirection) != 0) {
    return 1;
  }
  return std::clamp<std::uint64_t>((kLineBytes - destination % kLineBytes) / in.size, 1, remaining);
}

void write_elements(Interpreter& interpreter, const Instruction& in, Interpreter::Address source,
                    unsigned size) {
  std::uint8_t bytes[kLineBytes] = {};
  if (in.op == Op::kMovs) {
    interpreter.load_bytes(source, low_bits(size), bytes);
  } else {
    const std::uint64_t value = interpreter.read(kRax, in.size);
    for (unsigned offset = 0; offset < size; offset += in.size) {
      write_element(bytes + offset, in.size, value);
    }
  }
  interpreter.store_bytes(interpreter.address_in(kRdi), low_bits(size), bytes);
}

}  // namespace

void run_string(Interpreter& interpreter, const Instruction& in) {
  if (in.memory.is_32_bit) {
    return interpreter.stop(BurstEnding::kUnsupported);
  }
  const bool repeats = in.repeat != Repeat::kOnce;
  const std::uint64_t remaining = repeats ? interpreter.read(kRcx, 8) : 1;
  if (!interpreter.can_decide() || remaining == 0) {
    return;
  }
  const Interpreter::Address source =
      interpreter.address_of({.base = kRsi, .segment = in.memory.segment});
  const std::uint64_t count = elements_at_once(interpreter, in, source.value, remaining);
  const auto size = static_cast<unsigned>(count * in.size);
  bool goes_on = repeats && count < remaining;
  if (in.op == Op::kLods) {
    interpreter.write(kRax, size, interpreter.load(source, size));
  } else if (in.op == Op::kMovs || in.op == Op::kStos) {
    write_elements(interpreter, in, source, size);
    interpreter.instructions += count > 1 ? kInstructionsPerLine - 1 : 0;
  } else {
    const std::uint64_t a =
        in.op == Op::kCmps ? interpreter.load(source, size) : interpreter.read(kRax, size);
    const std::uint64_t b = interpreter.load(interpreter.address_in(kRdi), size);
    interpreter.set_flags(kStatusFlags, difference_flags(a, b, a - b, size));
    goes_on = goes_on && interpreter.can_decide() && (a == b) == (in.repeat == Repeat::kWhileEqual);
  }
  const std::uint64_t advance = (interpreter.flags & kDirection) != 0 ? -std::uint64_t{size} : size;
  interpreter.advance(kRsi, in.op == Op::kStos || in.op == Op::kScas ? 0 : advance);
  interpreter.advance(kRdi, in.op == Op::kLods ? 0 : advance);
  interpreter.registers[kRcx] -= repeats ? count : 0;
  if (goes_on) {
    interpreter.registers[kNextIp] = interpreter.ip;
  }
}

}  // namespace memprof::runahead
