#pragma once

#include <cstdint>
#include <optional>

#include "memprof/abi/event_attr.h"
#include "memprof/abi/record.h"
#include "memprof/base/bytes.h"

namespace memprof::abi {

// A pid, tid or CPU that the record does not carry.
inline constexpr std::uint32_t kAbsent = 0xffffffff;

inline constexpr std::uint64_t kRegsAbiNone = 0;
inline constexpr std::uint64_t kRegsAbi32 = 1;
inline constexpr std::uint64_t kRegsAbi64 = 2;

// A call chain entry at or above kContextFirst is a marker: it says whose frames follow.
inline constexpr std::uint64_t kContextFirst = -std::uint64_t{4095};
inline constexpr std::uint64_t kContextKernel = -std::uint64_t{128};
inline constexpr std::uint64_t kContextUser = -std::uint64_t{512};
// The next entry is a cookie. A later CALLCHAIN_DEFERRED record has it, and the user frames.
inline constexpr std::uint64_t kContextUserDeferred = -std::uint64_t{640};

// The fields of a SAMPLE record that memprof uses. The spans point into the record.
struct Sample {
  std::uint64_t id = 0;
  std::uint64_t ip = 0;
  std::uint32_t pid = kAbsent;
  std::uint32_t tid = kAbsent;
  std::uint64_t time = 0;
  std::uint64_t addr = 0;
  std::uint32_t cpu = kAbsent;
  std::uint64_t period = 0;
  Bytes callchain;  // 64-bit entries, innermost first
  std::uint64_t regs_abi = kRegsAbiNone;
  Bytes user_regs;   // one 64-bit value per bit of sample_regs_user, lowest bit first
  Bytes user_stack;  // from the stack pointer up, as far as the kernel could copy
  std::uint64_t weight = 0;
  std::uint16_t instruction_latency = 0;  // the second part of a structured weight
  std::uint64_t data_src = 0;
  std::uint64_t phys_addr = 0;
  std::uint64_t data_page_size = 0;
};

// Who, when and where, as it ends every other kernel record under sample_id_all.
struct SampleId {
  std::uint32_t pid = kAbsent;
  std::uint32_t tid = kAbsent;
  std::uint64_t time = 0;
  std::uint64_t id = 0;
  std::uint32_t cpu = kAbsent;
};

// How a sample differs from what its attribute describes.
struct SampleMisfit {
  enum class Kind : std::uint8_t { kNone, kTooShort, kTooLong, kUnknownRegsAbi };

  Kind kind = Kind::kNone;
  std::uint64_t value = 0;  // the bytes left over, or the ABI word

  explicit operator bool() const { return kind != Kind::kNone; }
  // memprof asks for nothing that it does not know, so in its own samples a surplus is only room
  // that a kernel left unused.
  bool spoils_own_sample() const { return kind != Kind::kNone && kind != Kind::kTooLong; }
};

// Steps through one-word fields whose total length has been checked.
class WordFields {
 public:
  WordFields(const std::byte* at, std::uint64_t present) : at_(at), present_(present) {}

  template <typename T>
  void read(std::uint64_t field, T& into) {
    if ((present_ & field) != 0) {
      into = load<T>(at_);
      at_ += sizeof(std::uint64_t);
    }
  }

  void read_task(std::uint32_t& pid, std::uint32_t& tid) {
    if ((present_ & kSampleTid) != 0) {
      pid = load<std::uint32_t>(at_);
      tid = load<std::uint32_t>(at_ + sizeof pid);
      at_ += sizeof(std::uint64_t);
    }
  }

  void read_weight_and_source(Sample& sample) {
    if ((present_ & kSampleWeightStruct) != 0) {
      const auto parts = load<std::uint64_t>(at_);
      sample.weight = static_cast<std::uint32_t>(parts);
      sample.instruction_latency = static_cast<std::uint16_t>(parts >> 32);
      at_ += sizeof parts;
    } else {
      read(kSampleWeight, sample.weight);
    }
    read(kSampleDataSrc, sample.data_src);
  }

  void skip(std::uint64_t field) { at_ += (present_ & field) != 0 ? sizeof(std::uint64_t) : 0; }

 private:
  const std::byte* at_;
  std::uint64_t present_;
};

// Where one attribute's records keep their fields. Immutable, so threads may share it.
class SampleLayout {
 public:
  explicit SampleLayout(const EventAttr& attr);

  const EventAttr& attr() const { return attr_; }

  // Sets the fields that the attribute samples and leaves the others as they are. They must fill
  // the record exactly: with anything unknown among them, they would be read from the wrong places.
  SampleMisfit try_decode(RecordView record, Sample& sample) const {
    const Bytes body = record.body();
    if (body.size() < head_size_) [[unlikely]] {
      return {SampleMisfit::Kind::kTooShort};
    }
    WordFields words(body.data(), attr_.sample_type);
    words.read(kSampleIdentifier, sample.id);
    words.read(kSampleIp, sample.ip);
    words.read_task(sample.pid, sample.tid);
    words.read(kSampleTime, sample.time);
    words.read(kSampleAddr, sample.addr);
    words.read(kSampleId, sample.id);
    words.skip(kSampleStreamId);
    words.read(kSampleCpu, sample.cpu);
    words.read(kSamplePeriod, sample.period);
    if (body.size() != plain_size_) {
      return walk_after_head(ByteCursor(body.subspan(head_size_)), sample);
    }
    words.read_weight_and_source(sample);
    return {};
  }
  // The same for an attribute that memprof made. False if the fields are not all there.
  bool decode(RecordView record, Sample& sample) const {
    return !try_decode(record, sample).spoils_own_sample();
  }
  // Appends a SAMPLE record. Fields that Sample does not have are written empty.
  void encode(ByteBuffer& out, const Sample& sample, std::uint16_t misc) const;

  std::optional<SampleId> decode_trailer(RecordView record) const;
  void encode_trailer(ByteBuffer& out, const SampleId& id) const;
  std::size_t trailer_size() const { return trailer_size_; }

  // Where the event id is: in a sample from the start of the body, in a trailer from the end.
  std::optional<std::size_t> id_offset_in_sample() const;
  std::optional<std::size_t> id_distance_from_end() const;

 private:
  SampleMisfit walk_after_head(ByteCursor cursor, Sample& sample) const;
  SampleMisfit walk_variable_fields(ByteCursor& cursor, Sample& sample) const;
  SampleMisfit walk_last_fields(ByteCursor& cursor, Sample& sample) const;

  EventAttr attr_;
  std::size_t head_size_;  // the fixed fields before the first of variable length
  std::size_t weight_and_source_size_;
  // Of a body that has only those two parts. SIZE_MAX if the attribute samples more.
  std::size_t plain_size_;
  std::size_t trailer_size_;
};

}  // namespace memprof::abi
