#pragma once

#include <ucontext.h>

#include <algorithm>
#include <cstdint>

#include "memprof/runahead/runahead.h"
#include "runahead/decoder/instruction.h"
#include "runahead/decoder/zydis_decoder.h"
#include "runahead/interpreter/bits.h"
#include "runahead/interpreter/critical_path.h"
#include "runahead/interpreter/private_memory.h"
#include "runahead/interpreter/store_tags.h"
#include "runahead/interpreter/vector_registers.h"
#include "runahead/interpreter/x87_registers.h"

namespace memprof::runahead {

enum class AccessKind : std::uint8_t { kLoad, kStore, kPrefetch };

// Told of each access whose address is known, before the line is touched.
struct Observer {
  void (*see)(void* context, AccessKind kind, std::uint64_t ip, std::uint64_t address,
              bool is_locked);
  void* context;
};

// The calls that a burst has made and not returned from, and how far it has returned.
class ShadowStack {
 public:
  static constexpr unsigned kMostCalls = 24;

  void reset() { floor_ = depth_ = 0; }

  void note_call(std::uint64_t return_address) {
    if (depth_ < kMostCalls) {
      return_addresses_[depth_] = return_address;
    }
    ++depth_;
  }

  void note_return(std::uint64_t stack_pointer) {
    depth_ -= depth_ > 0 ? 1 : 0;
    floor_ = std::max(floor_, stack_pointer);
  }

  // longjmp and a switch of coroutines leave calls that never return.
  void note_new_stack() { depth_ = kLostDepth; }

  void describe(PickedAccess& access, std::uint64_t (&storage)[kMostCalls]) const {
    access.has_unknown_callers = depth_ > kMostCalls;
    const unsigned count = access.has_unknown_callers ? 0 : depth_;
    std::reverse_copy(return_addresses_, return_addresses_ + count, storage);
    access.calls = {storage, count};
    access.stack_floor = floor_;
  }

 private:
  static constexpr unsigned kLostDepth = 1U << 30;  // more than a burst can return from

  std::uint64_t return_addresses_[kMostCalls];
  std::uint64_t floor_;
  unsigned depth_;
};

// A copy of an interrupted thread that can be stepped. It starts as zeros.
//
// A value that cannot be worked out is unknown. Reading one taints the current instruction, and
// whatever a tainted instruction writes is unknown too, so semantics are written on plain integers.
class Interpreter {
 public:
  // The arguments must outlive finish(), which must be called before the thread's code goes on.
  void start(const Environment& environment, const ucontext_t& interrupted, Observer observer);
  void finish() { vectors.release(); }

  // Runs one instruction, or one line's worth of a repeated one. False once the interpreter has
  // stopped.
  bool step();
  void stop(BurstEnding reason) {
    end_ = stopped_ ? end_ : reason;
    stopped_ = tainted = true;
  }
  BurstEnding end() const { return end_; }
  const CpuFeatures& cpu() const { return environment_->calibration.cpu; }
  bool may_touch(std::uint64_t address) { return memory_.may_touch(address, 1); }
  bool has_stored_to(std::uint64_t address) const { return memory_.has_written(address); }

  std::uint64_t read(OperandSlot place, unsigned size) {
    if (place < kMemory) [[likely]] {
      tainted |= (unknown_bytes[place] & ((1U << size) - 1)) != 0;
      follows_miss |= bit(from_misses_, place);
      source_line = std::max(source_line, source_lines_[place]);
      path.read(place);
      return truncate(registers[place], size);
    }
    return place == kMemory ? load(operand, size) : read_high_byte(place - kFirstHighByte);
  }

  void write(OperandSlot place, unsigned size, std::uint64_t value) {
    if (place < kNowhere && size >= 4) [[likely]] {
      registers[place] = truncate(value, size);
      unknown_bytes[place] = tainted ? 0xff : 0;
      from_misses_ = (from_misses_ & ~(1U << place)) | (follows_miss ? 1U << place : 0);
      source_lines_[place] = source_line;
      path.write(place);
    } else {
      write_part(place, size, value);
    }
  }

  // Moves a pointer, whether or not the rest of the instruction is tainted.
  void advance(OperandSlot place, std::uint64_t bytes) {
    registers[place] += bytes;
    unknown_bytes[place] = unknown_bytes[place] == 0 ? 0 : 0xff;
  }

  bool flag(std::uint32_t which) {
    tainted |= (unknown_flags & which) != 0;
    source_line = std::max(source_line, source_of_flags_);
    path.read(CriticalPath::kFlags);
    return (flags & which) != 0;
  }

  // `undefined` are those of `changed` that processors set as they please.
  void set_flags(std::uint32_t changed, std::uint32_t values, std::uint32_t undefined = 0) {
    flags = (flags & ~changed) | (values & changed);
    unknown_flags = (unknown_flags & ~changed) | (tainted ? changed : undefined);
    source_of_flags_ = source_line;
    path.write(CriticalPath::kFlags);
  }

  bool holds(unsigned condition);
  void note_hashing() { source_line |= source_line != 0 ? 1 : 0; }

  // Stops unless everything read so far is known. Call it before acting on a decision.
  bool can_decide();

  struct Address {
    std::uint64_t value;
    bool is_known;

    Address operator+(std::uint64_t offset) const { return {value + offset, is_known}; }
  };
  Address address_of(const EffectiveAddress& memory) const {
    return address_of(memory, registers[memory.index], unknown_bytes[memory.index] == 0);
  }
  Address address_of(const EffectiveAddress& memory, std::uint64_t index,
                     bool index_is_known) const;
  Address address_in(OperandSlot place) const {
    return {registers[place], unknown_bytes[place] == 0};
  }

  std::uint64_t load(Address address, unsigned size);
  void store(Address address, unsigned size, std::uint64_t value);
  // One access, to those of 64 bytes that have their bit set in `bytes`.
  void load_bytes(Address address, std::uint64_t bytes, std::uint8_t* destination);
  void store_bytes(Address address, std::uint64_t bytes, const std::uint8_t* source);
  void note_prefetch(Address address) const;

  // Makes the instruction's accesses, and leaves unknown all that it may change.
  void run_opaque(const WideInstruction& instruction);
  void forget(const Effects& effects);

  std::uint64_t ip;
  std::uint64_t registers[kMemory];  // By OperandSlot. A jump sets the one at kNextIp.
  std::uint8_t unknown_bytes[kMemory];
  std::uint32_t flags;
  std::uint32_t unknown_flags;
  std::uint32_t instructions;  // A long step counts as several.

  // Of the current instruction.
  Address operand;
  bool tainted;
  bool is_locked;
  // It uses what a load that may have missed gave, directly or not. The observer says which may.
  bool follows_miss;
  // The latest line of the LineLog that its inputs come from, and that its address does. Each is
  // twice the line's number, plus one if the value has been hashed on the way.
  std::uint8_t source_line;
  std::uint8_t source_of_address;
  Op last_op;
  unsigned access_size;  // Of the access that the observer is being told of.

  VectorRegisters vectors;
  X87Registers x87;
  ShadowStack calls;
  CriticalPath path;

 private:
  // Good for one burst at most, so a loop is decoded once and rewritten code is always seen.
  struct Decoded {
    std::uint64_t ip;
    std::uint64_t code_version;
    Instruction instruction;
  };
  static constexpr unsigned kDecoded = 256;

  std::uint64_t read_high_byte(unsigned number);
  void write_part(OperandSlot place, unsigned size, std::uint64_t value);
  bool begin_access(AccessKind kind, Address address, unsigned size);
  std::uint64_t read_memory(std::uint64_t address, unsigned size);
  void write_memory(std::uint64_t address, unsigned size, std::uint64_t value);
  void prepare(const Instruction& instruction);
  void run_wide();
  void read_clock(const WideInstruction& instruction);
  bool is_in_vdso() const;

  const Environment* environment_;
  Observer observer_;
  Address segment_bases_[3];
  std::uint32_t from_misses_;  // A bit for each register.
  std::uint8_t source_lines_[kMemory];
  std::uint8_t source_of_flags_;
  StoreTags<std::uint8_t> stored_sources_;
  BurstEnding end_;
  bool stopped_;
  bool follows_clock_;
  CodeBytes code_;
  Decoded decoded_[kDecoded];
  PrivateMemory memory_;
  CachingDecoder decoder_;
};

// Each is in the file of its name.
void run_integer(Interpreter& interpreter, const Instruction& in);
void run_bit_operation(Interpreter& interpreter, const Instruction& in);
void run_string(Interpreter& interpreter, const Instruction& in);
void run_vector(Interpreter& interpreter, const WideInstruction& instruction);
void run_x87(Interpreter& interpreter, const WideInstruction& instruction);

}  // namespace memprof::runahead
