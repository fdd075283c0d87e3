#include "runahead/interpreter/interpreter.h"

#include <elf.h>

#include <algorithm>
#include <bit>

#include "runahead/decoder/instruction.h"

namespace memprof::runahead {
namespace {

constexpr int kContextRegisters[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                     REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                     REG_R12, REG_R13, REG_R14, REG_R15};
constexpr std::uint16_t kLongModeCodeSegment = 0x33;
constexpr std::uint16_t kXenCodeSegment = 0xe033;

// Calls `visit(offset, size)` for each run of set bits, in pieces of at most 8.
template <typename Visit>
void for_each_piece(std::uint64_t bytes, Visit visit) {
  while (bytes != 0) {
    const auto offset = static_cast<unsigned>(std::countr_zero(bytes));
    const auto size = static_cast<unsigned>(std::min(std::countr_one(bytes >> offset), 8));
    visit(offset, size);
    bytes &= ~(low_bits(size) << offset);
  }
}

}  // namespace

void Interpreter::start(const Environment& environment, const ucontext_t& interrupted,
                        Observer observer) {
  const greg_t* saved = interrupted.uc_mcontext.gregs;
  environment_ = &environment;
  observer_ = observer;
  for (OperandSlot place = 0; place < kNowhere; ++place) {
    registers[place] = static_cast<std::uint64_t>(saved[kContextRegisters[place]]);
    unknown_bytes[place] = source_lines_[place] = 0;
  }
  source_of_flags_ = 0;
  stored_sources_.reset();
  ip = static_cast<std::uint64_t>(saved[REG_RIP]);
  flags = static_cast<std::uint32_t>(saved[REG_EFL]) & (kStatusFlags | kDirection);
  unknown_flags = instructions = from_misses_ = 0;
  end_ = BurstEnding::kComplete;
  stopped_ = follows_clock_ = false;
  memory_.reset(environment);
  calls.reset();
  path.reset();
  vectors.reset(interrupted.uc_mcontext.fpregs, cpu());
  x87.reset(interrupted.uc_mcontext.fpregs);

  // A signal leaves the segment bases alone. The ABI keeps a copy of FS's at its own offset 0.
  Address& fs = segment_bases_[static_cast<unsigned>(SegmentRegister::kFs)];
  Address& gs = segment_bases_[static_cast<unsigned>(SegmentRegister::kGs)];
  segment_bases_[static_cast<unsigned>(SegmentRegister::kFlat)] = fs = {0, true};
  gs = {0, cpu().reads_segment_bases};
  if (cpu().reads_segment_bases) {
    asm volatile("rdfsbase %0; rdgsbase %1" : "=r"(fs.value), "=r"(gs.value));
  } else {
    asm volatile("mov %%fs:0, %0" : "=r"(fs.value));
  }
  const auto code_segment = static_cast<std::uint16_t>(saved[REG_CSGSFS]);
  if (code_segment != kLongModeCodeSegment && code_segment != kXenCodeSegment) {
    stop(BurstEnding::kUnsupported);
  }
}

inline void Interpreter::prepare(const Instruction& instruction) {
  registers[kNextIp] = ip + instruction.length;
  registers[kImmediate] = static_cast<std::uint64_t>(instruction.immediate);
  is_locked = instruction.is_locked;
  tainted = follows_miss = false;
  source_line = source_of_address = 0;
  last_op = instruction.op;
  path.begin_instruction();
  if (instruction.has_memory && instruction.memory.index < kFirstVector) {
    follows_miss =
        bit(from_misses_, instruction.memory.base) || bit(from_misses_, instruction.memory.index);
    source_line = source_of_address =
        std::max(source_lines_[instruction.memory.base], source_lines_[instruction.memory.index]);
    operand = address_of(instruction.memory);
    path.read_address(instruction.memory);
  }
}

bool Interpreter::step() {
  Decoded& decoded = decoded_[slot_of(ip, kDecoded)];
  const Instruction& instruction = decoded.instruction;
  const bool is_current = decoded.ip == ip && decoded.code_version == memory_.code_version();
  if (!is_current || instruction.op == Op::kUndecoded || stopped_) {
    if (stopped_ || !memory_.fetch(ip, code_)) {
      stop(BurstEnding::kUnreadable);
      return false;
    }
    if (!is_current) {
      decode_integer(code_, decoded.instruction);
      decoded.ip = ip;
      decoded.code_version = memory_.code_version();
    }
  }
  if (instruction.op != Op::kUndecoded) [[likely]] {
    prepare(instruction);
    run_integer(*this, instruction);
  } else {
    run_wide();
  }
  if (stopped_) {
    return false;
  }
  ip = registers[kNextIp];
  ++instructions;
  return true;
}

void Interpreter::run_wide() {
  const WideInstruction* instruction = decoder_.decode(environment_->zydis, ip, code_);
  if (instruction == nullptr) {
    stop(code_.available < kMaxInstructionBytes ? BurstEnding::kUnreadable
                                                : BurstEnding::kUnsupported);
    return;
  }
  prepare(*instruction);
  switch (instruction->op) {
    case Op::kVector:
      return run_vector(*this, *instruction);
    case Op::kX87:
      return run_x87(*this, *instruction);
    case Op::kOpaque:
      return run_opaque(*instruction);
    case Op::kReadClock:
      return read_clock(*instruction);
    default:
      return run_integer(*this, *instruction);
  }
}

void Interpreter::run_opaque(const WideInstruction& instruction) {
  const Effects& effects = instruction.effects;
  // Which bytes a masked instruction touches, if any, depends on what it does.
  const bool is_masked = instruction.mask != kNowhere || instruction.memory.index >= kFirstVector;
  if (effects.writes_memory && is_masked) {
    return stop(BurstEnding::kUnsupported);
  }
  std::uint8_t bytes[kLineBytes] = {};
  if (effects.reads_memory && !is_masked) {
    load_bytes(operand, low_bits(instruction.memory_size), bytes);
  }
  tainted = true;
  if (effects.writes_memory) {
    store_bytes(operand, low_bits(instruction.memory_size), bytes);
  }
  forget(effects);
}

void Interpreter::forget(const Effects& effects) {
  for (OperandSlot place = 0; place < kNowhere; ++place) {
    unknown_bytes[place] = bit(effects.registers, place) ? 0xff : unknown_bytes[place];
  }
  unknown_flags |= effects.flags;
  vectors.forget(effects.vectors, effects.masks);
  if (effects.float_exceptions) {
    vectors.forget_exceptions();
  }
  if (effects.x87) {
    x87.forget();
  }
}

// The time at which the program will get here is unknown. The vDSO's own branches on it all lead
// back to the caller, so they are taken as the present time has them, and its results are unknown.
void Interpreter::read_clock(const WideInstruction& instruction) {
  const std::uint64_t now = memprof_read_clock().value;
  registers[kRax] = truncate(now, 4);
  registers[kRdx] = now >> 32;
  run_opaque(instruction);
  follows_clock_ = is_in_vdso();
}

bool Interpreter::is_in_vdso() const {
  const std::uint64_t start = environment_->vdso_address;
  if (start == 0 || ip < start) {
    return false;
  }
  // Its first program header is its only loaded segment.
  const Guarded headers = memprof_read_word(start + offsetof(Elf64_Ehdr, e_phoff));
  return headers.ok &&
         ip - start <
             memprof_read_word(start + headers.value + offsetof(Elf64_Phdr, p_memsz)).value;
}

bool Interpreter::can_decide() {
  if (tainted && !(follows_clock_ && is_in_vdso())) {
    stop(BurstEnding::kUnknownValue);
  }
  return !stopped_;
}

bool Interpreter::holds(unsigned condition) {
  static constexpr std::uint16_t kTested[] = {kOverflow,
                                              kCarry,
                                              kZero,
                                              kCarry | kZero,
                                              kSign,
                                              kParity,
                                              kSign | kOverflow,
                                              kSign | kOverflow | kZero};
  const std::uint32_t tested = kTested[condition / 2];
  tainted |= (unknown_flags & tested) != 0;
  source_line = std::max(source_line, source_of_flags_);
  path.read(CriticalPath::kFlags);
  // The signed conditions ask whether the sign differs from the overflow.
  const std::uint32_t set = flags & tested;
  const std::uint32_t overflow_as_sign = (set & kOverflow) >> 4;
  return (((set & ~kOverflow) ^ overflow_as_sign) != 0) != bit(condition, 0);
}

std::uint64_t Interpreter::read_high_byte(unsigned number) {
  tainted |= bit(unknown_bytes[number], 1);
  return (registers[number] >> 8) & 0xff;
}

void Interpreter::write_part(OperandSlot place, unsigned size, std::uint64_t value) {
  if (place == kMemory) {
    if (follows_clock_) {
      follows_clock_ = is_in_vdso();
      tainted |= follows_clock_;
    }
    return store(operand, size, value);
  }
  const unsigned offset = place >= kFirstHighByte ? 1 : 0;
  const unsigned number = place - offset * kFirstHighByte;
  source_lines_[number] = number < kNowhere ? source_line : 0;
  if (number < kNowhere) {
    path.write(static_cast<OperandSlot>(number));
  }
  const std::uint64_t bits = low_bits(8 * size) << (8 * offset);
  const std::uint64_t bytes = low_bits(size) << offset;
  registers[number] = (registers[number] & ~bits) | ((value << (8 * offset)) & bits);
  unknown_bytes[number] =
      static_cast<std::uint8_t>((unknown_bytes[number] & ~bytes) | (tainted ? bytes : 0));
}

Interpreter::Address Interpreter::address_of(const EffectiveAddress& memory, std::uint64_t index,
                                             bool index_is_known) const {
  const std::uint64_t offset = registers[memory.base] + index * memory.scale +
                               static_cast<std::uint64_t>(memory.displacement);
  const Address& segment = segment_bases_[static_cast<unsigned>(memory.segment)];
  return {segment.value + truncate(offset, memory.is_32_bit ? 4 : 8),
          segment.is_known && index_is_known && unknown_bytes[memory.base] == 0};
}

inline bool Interpreter::begin_access(AccessKind kind, Address address, unsigned size) {
  if (!address.is_known || stopped_) {
    tainted = true;
    if (kind == AccessKind::kStore) {  // It could have changed anything.
      stop(BurstEnding::kUnknownValue);
    }
    return false;
  }
  if (!memory_.may_touch(address.value, size)) {
    stop(BurstEnding::kUnreadable);
    return false;
  }
  access_size = size;
  if (kind == AccessKind::kStore) {
    path.store(address.value);
  } else {
    path.load(address.value);
  }
  observer_.see(observer_.context, kind, ip, address.value, is_locked);
  // Later loads must find the line here. And since all threads tick at the same moment, their
  // bursts must contend for it as the threads did. The oldest processors lack the instruction.
  if (kind == AccessKind::kStore && cpu().has_sse42) {
    claim_line(address.value);
  }
  return true;
}

inline std::uint64_t Interpreter::read_memory(std::uint64_t address, unsigned size) {
  std::uint64_t value = 0;
  const PrivateMemory::Read outcome = memory_.read(address, size, value);
  tainted |= outcome != PrivateMemory::Read::kKnown;
  if (outcome == PrivateMemory::Read::kFaulted) {
    stop(BurstEnding::kUnreadable);
  }
  return value;
}

inline void Interpreter::write_memory(std::uint64_t address, unsigned size, std::uint64_t value) {
  if (!memory_.write(address, size, value, !tainted)) {
    stop(BurstEnding::kOutOfBudget);
  }
}

std::uint64_t Interpreter::load(Address address, unsigned size) {
  if (!begin_access(AccessKind::kLoad, address, size)) {
    return 0;
  }
  source_line = std::max(source_line, stored_sources_.at(address.value));
  return read_memory(address.value, size);
}

void Interpreter::store(Address address, unsigned size, std::uint64_t value) {
  if (begin_access(AccessKind::kStore, address, size)) {
    stored_sources_.set(address.value, source_line);
    write_memory(address.value, size, value);
  }
}

void Interpreter::load_bytes(Address address, std::uint64_t bytes, std::uint8_t* destination) {
  const auto first = static_cast<unsigned>(std::countr_zero(bytes));
  if (bytes == 0 || !begin_access(AccessKind::kLoad, address + first,
                                  static_cast<unsigned>(std::bit_width(bytes)) - first)) {
    return;
  }
  for_each_piece(bytes, [&](unsigned offset, unsigned size) {
    write_element(destination + offset, size,
                  stopped_ ? 0 : read_memory(address.value + offset, size));
  });
}

void Interpreter::store_bytes(Address address, std::uint64_t bytes, const std::uint8_t* source) {
  const auto first = static_cast<unsigned>(std::countr_zero(bytes));
  if (bytes == 0 || !begin_access(AccessKind::kStore, address + first,
                                  static_cast<unsigned>(std::bit_width(bytes)) - first)) {
    return;
  }
  for_each_piece(bytes, [&](unsigned offset, unsigned size) {
    write_memory(address.value + offset, size, read_element(source + offset, size));
  });
}

void Interpreter::note_prefetch(Address address) const {
  if (address.is_known) {
    observer_.see(observer_.context, AccessKind::kPrefetch, ip, address.value, false);
  }
}

}  // namespace memprof::runahead
