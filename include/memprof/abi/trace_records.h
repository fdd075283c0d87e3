#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "memprof/abi/record.h"
#include "memprof/base/bytes.h"

// The records that surround a hardware trace in an AUX buffer, which for memprof is Arm SPE.
namespace memprof::abi {

inline constexpr std::uint64_t kAuxTruncated = 1;
inline constexpr std::uint64_t kAuxCollision = 8;

// The body of AUX, before its trailer: the kernel's word that trace bytes have arrived.
struct AuxRecord {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::uint64_t flags = 0;
};

// The body of AUXTRACE. `size` trace bytes follow it, outside the size in the record's header.
struct AuxtraceRecord {
  std::uint64_t size = 0;
  std::uint64_t offset = 0;  // of the first byte, in the buffer's endless stream
  std::uint64_t reference = 0;
  std::uint32_t buffer = 0;
  std::uint32_t tid = 0;
  std::uint32_t cpu = 0;
  std::uint32_t reserved = 0;
};

inline constexpr std::uint32_t kAuxtraceArmSpe = 4;

struct AuxtraceInfoRecord {
  std::uint32_t kind = 0;
  std::vector<std::uint64_t> words;
};

// TIME_CONV: how the hardware's counter becomes the time in other records.
struct TimeConversion {
  std::uint64_t shift = 0;
  std::uint64_t mult = 1;
  std::uint64_t zero = 0;
  std::uint64_t cycles = 0;
  std::uint64_t mask = 0;
  bool has_zero = true;
  bool short_counter = false;

  std::uint64_t to_nanoseconds(std::uint64_t ticks) const;
};

// Reads a record whose body starts with a `Body`: AuxRecord or AuxtraceRecord.
template <typename Body>
std::optional<Body> decode_body(RecordView record) {
  if (record.body().size() < sizeof(Body)) {
    return std::nullopt;
  }
  return load<Body>(record.body().data());
}

std::optional<AuxtraceInfoRecord> decode_auxtrace_info(RecordView record);
std::optional<TimeConversion> decode_time_conversion(RecordView record);
void encode_auxtrace_info(ByteBuffer& out, const AuxtraceInfoRecord& info);
void encode_time_conversion(ByteBuffer& out, const TimeConversion& conversion);

}  // namespace memprof::abi
