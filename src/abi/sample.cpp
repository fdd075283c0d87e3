#include "memprof/abi/sample.h"

#include <algorithm>
#include <array>
#include <bit>

namespace memprof::abi {
namespace {

constexpr std::size_t kWord = 8;
constexpr std::size_t kBranchEntrySize = 24;

// A sample's fields come in this order, which is not the order of their bits.
constexpr std::uint64_t kBeforeId = kSampleIp | kSampleTid | kSampleTime | kSampleAddr;
constexpr std::uint64_t kHeadFields =
    kSampleIdentifier | kBeforeId | kSampleId | kSampleStreamId | kSampleCpu | kSamplePeriod;
constexpr std::uint64_t kVariableFields = kSampleRead | kSampleCallchain | kSampleRaw |
                                          kSampleBranchStack | kSampleRegsUser | kSampleStackUser;
constexpr std::uint64_t kLastFields = kSampleTransaction | kSampleRegsIntr | kSamplePhysAddr |
                                      kSampleCgroup | kSampleDataPageSize | kSampleCodePageSize |
                                      kSampleAux;

constexpr std::uint64_t kTrailerFields =
    kSampleTid | kSampleTime | kSampleId | kSampleStreamId | kSampleCpu | kSampleIdentifier;

std::size_t size_of_words(std::uint64_t one_bit_each) {
  return kWord * static_cast<std::size_t>(std::popcount(one_bit_each));
}

// Beside 32 or 64 bits in a register dump's ABI word: a block of SIMD registers follows the others.
constexpr std::uint64_t kRegsAbiSimd = 4;

// The block starts with four numbers: how many vector registers it has and the words in each, then
// the same of predicate registers. They take a word each, but early versions of the ABI packed them
// into one. A 64-bit mask chooses the vectors, so a first word above 64 is the packed form.
void skip_simd_registers(ByteCursor& cursor) {
  constexpr std::uint64_t kMostVectors = 64;
  const auto first = cursor.read<std::uint64_t>();
  std::array<std::uint64_t, 4> sizes{first};
  for (std::size_t index = first > kMostVectors ? 0 : 1; index < sizes.size(); ++index) {
    sizes.at(index) =
        first > kMostVectors ? first >> (16 * index) & 0xffff : cursor.read<std::uint64_t>();
  }
  // No record has room for registers of this width, and the product below cannot overflow.
  const auto bytes_in = [](std::uint64_t words) { return kWord * std::min(words, kMaxRecordSize); };
  cursor.take(sizes[0], bytes_in(sizes[1]));
  cursor.take(sizes[2], bytes_in(sizes[3]));
}

// `abi` is given without the SIMD bit, and `values` without those registers.
SampleMisfit read_registers(ByteCursor& cursor, std::uint64_t mask, std::uint64_t& abi,
                            Bytes& values) {
  const auto word = cursor.read<std::uint64_t>();
  abi = word & ~kRegsAbiSimd;
  if (word != kRegsAbiNone && abi != kRegsAbi32 && abi != kRegsAbi64) {
    return {SampleMisfit::Kind::kUnknownRegsAbi, word};
  }
  values = cursor.take(word == kRegsAbiNone ? 0 : size_of_words(mask));
  if ((word & kRegsAbiSimd) != 0) {
    skip_simd_registers(cursor);
  }
  return {};
}

// Linux 6.3 to 6.13 leave room at the end for these events' raw data even if it is not sampled.
bool may_end_with_unused_room(const EventAttr& attr) {
  return !attr.samples(kSampleRaw) &&
         (attr.type == kTypeTracepoint ||
          (attr.type == kTypeSoftware && attr.config == kSoftwareBpfOutput));
}

std::uint64_t task_word(std::uint32_t pid, std::uint32_t tid) {
  return std::uint64_t{tid} << 32 | pid;
}

}  // namespace

SampleLayout::SampleLayout(const EventAttr& attr)
    : attr_(attr),
      head_size_(size_of_words(attr.sample_type & kHeadFields)),
      weight_and_source_size_((attr.samples(kSampleWeight | kSampleWeightStruct) ? kWord : 0) +
                              size_of_words(attr.sample_type & kSampleDataSrc)),
      plain_size_(attr.samples(kVariableFields | kLastFields)
                      ? SIZE_MAX
                      : head_size_ + weight_and_source_size_),
      trailer_size_(attr.sample_id_all ? size_of_words(attr.sample_type & kTrailerFields) : 0) {}

SampleMisfit SampleLayout::walk_after_head(ByteCursor cursor, Sample& sample) const {
  if (attr_.samples(kVariableFields)) {
    if (const SampleMisfit misfit = walk_variable_fields(cursor, sample)) {
      return misfit;
    }
  }
  if (const Bytes words = cursor.take(weight_and_source_size_); cursor.ok()) {
    WordFields(words.data(), attr_.sample_type).read_weight_and_source(sample);
  }
  if (attr_.samples(kLastFields)) {
    if (const SampleMisfit misfit = walk_last_fields(cursor, sample)) {
      return misfit;
    }
  }
  if (!cursor.ok()) {
    return {SampleMisfit::Kind::kTooShort};
  }
  if (!cursor.rest().empty() && !may_end_with_unused_room(attr_)) {
    return {SampleMisfit::Kind::kTooLong, cursor.rest().size()};
  }
  return {};
}

SampleMisfit SampleLayout::walk_variable_fields(ByteCursor& cursor, Sample& sample) const {
  if (attr_.samples(kSampleRead)) {
    const bool group = (attr_.read_format & kReadGroup) != 0;
    const std::uint64_t members = group ? cursor.read<std::uint64_t>() : 1;
    cursor.take(size_of_words(attr_.read_format & (kReadTimeEnabled | kReadTimeRunning)));
    cursor.take(members, kWord + size_of_words(attr_.read_format & (kReadId | kReadLost)));
  }
  if (attr_.samples(kSampleCallchain)) {
    sample.callchain = cursor.take(cursor.read<std::uint64_t>(), kWord);
  }
  if (attr_.samples(kSampleRaw)) {
    cursor.take(cursor.read<std::uint32_t>());
  }
  if (attr_.samples(kSampleBranchStack)) {
    const auto branches = cursor.read<std::uint64_t>();
    cursor.take(size_of_words(attr_.branch_sample_type & kBranchHardwareIndex));
    cursor.take(branches,
                kBranchEntrySize + size_of_words(attr_.branch_sample_type & kBranchCounters));
  }
  if (attr_.samples(kSampleRegsUser)) {
    if (const SampleMisfit misfit =
            read_registers(cursor, attr_.sample_regs_user, sample.regs_abi, sample.user_regs)) {
      return misfit;
    }
  }
  if (attr_.samples(kSampleStackUser)) {
    const auto size = cursor.read<std::uint64_t>();
    const Bytes room = cursor.take(size);
    const std::uint64_t used = size == 0 ? 0 : cursor.read<std::uint64_t>();
    sample.user_stack = room.first(std::min<std::uint64_t>(used, room.size()) / kWord * kWord);
  }
  return {};
}

SampleMisfit SampleLayout::walk_last_fields(ByteCursor& cursor, Sample& sample) const {
  const auto skip = [&](std::uint64_t field) { cursor.take(attr_.samples(field) ? kWord : 0); };
  skip(kSampleTransaction);
  if (attr_.samples(kSampleRegsIntr)) {
    std::uint64_t abi = kRegsAbiNone;
    Bytes values;
    if (const SampleMisfit misfit = read_registers(cursor, attr_.sample_regs_intr, abi, values)) {
      return misfit;
    }
  }
  if (attr_.samples(kSamplePhysAddr)) {
    sample.phys_addr = cursor.read<std::uint64_t>();
  }
  skip(kSampleCgroup);
  if (attr_.samples(kSampleDataPageSize)) {
    sample.data_page_size = cursor.read<std::uint64_t>();
  }
  skip(kSampleCodePageSize);
  if (attr_.samples(kSampleAux)) {
    cursor.take(cursor.read<std::uint64_t>());
  }
  return {};
}

void SampleLayout::encode(ByteBuffer& out, const Sample& sample, std::uint16_t misc) const {
  const auto put = [&](std::uint64_t field, std::uint64_t value, Bytes more = {}) {
    if (attr_.samples(field)) {
      out.put(value);
      out.append(more);
    }
  };
  encode_record(out, RecordType::kSample, misc, [&] {
    put(kSampleIdentifier, sample.id);
    put(kSampleIp, sample.ip);
    put(kSampleTid, task_word(sample.pid, sample.tid));
    put(kSampleTime, sample.time);
    put(kSampleAddr, sample.addr);
    put(kSampleId, sample.id);
    put(kSampleStreamId, sample.id);
    put(kSampleCpu, sample.cpu);
    put(kSamplePeriod, sample.period);
    if (attr_.samples(kSampleRead)) {
      // A group of no members has only its count and times; a lone event has its id and losses.
      const std::uint64_t per_event =
          (attr_.read_format & kReadGroup) != 0 ? 0 : kReadId | kReadLost;
      out.append_zeros(kWord + size_of_words(attr_.read_format &
                                             (kReadTimeEnabled | kReadTimeRunning | per_event)));
    }
    put(kSampleCallchain, sample.callchain.size() / kWord, sample.callchain);
    put(kSampleRaw, sizeof(std::uint32_t));  // a length of four, and four bytes of padding
    if (attr_.samples(kSampleBranchStack)) {
      out.append_zeros(kWord + size_of_words(attr_.branch_sample_type & kBranchHardwareIndex));
    }
    put(kSampleRegsUser, sample.regs_abi, sample.user_regs);
    put(kSampleStackUser, sample.user_stack.size(), sample.user_stack);
    if (!sample.user_stack.empty()) {
      put(kSampleStackUser, sample.user_stack.size());
    }
    put(kSampleWeight, sample.weight);
    put(kSampleWeightStruct, std::uint64_t{sample.instruction_latency} << 32 |
                                 static_cast<std::uint32_t>(sample.weight));
    put(kSampleDataSrc, sample.data_src);
    put(kSampleTransaction, 0);
    put(kSampleRegsIntr, kRegsAbiNone);
    put(kSamplePhysAddr, sample.phys_addr);
    put(kSampleCgroup, 0);
    put(kSampleDataPageSize, sample.data_page_size);
    put(kSampleCodePageSize, 0);
    put(kSampleAux, 0);
  });
}

std::optional<SampleId> SampleLayout::decode_trailer(RecordView record) const {
  if (record.body().size() < trailer_size_) {
    return std::nullopt;
  }
  SampleId id;
  WordFields fields(record.body().last(trailer_size_).data(),
                    attr_.sample_id_all ? attr_.sample_type : 0);
  fields.read_task(id.pid, id.tid);
  fields.read(kSampleTime, id.time);
  fields.read(kSampleId, id.id);
  fields.skip(kSampleStreamId);
  fields.read(kSampleCpu, id.cpu);
  fields.read(kSampleIdentifier, id.id);
  return id;
}

void SampleLayout::encode_trailer(ByteBuffer& out, const SampleId& id) const {
  const auto put = [&](std::uint64_t field, std::uint64_t value) {
    if (attr_.sample_id_all && attr_.samples(field)) {
      out.put(value);
    }
  };
  put(kSampleTid, task_word(id.pid, id.tid));
  put(kSampleTime, id.time);
  put(kSampleId, id.id);
  put(kSampleStreamId, id.id);
  put(kSampleCpu, id.cpu);
  put(kSampleIdentifier, id.id);
}

std::optional<std::size_t> SampleLayout::id_offset_in_sample() const {
  if (attr_.samples(kSampleIdentifier)) {
    return 0;
  }
  if (attr_.samples(kSampleId)) {
    return size_of_words(attr_.sample_type & kBeforeId);
  }
  return std::nullopt;
}

std::optional<std::size_t> SampleLayout::id_distance_from_end() const {
  if (!attr_.sample_id_all || !attr_.samples(kSampleIdentifier | kSampleId)) {
    return std::nullopt;
  }
  if (attr_.samples(kSampleIdentifier)) {
    return kWord;
  }
  return kWord + size_of_words(attr_.sample_type & (kSampleStreamId | kSampleCpu));
}

}  // namespace memprof::abi
