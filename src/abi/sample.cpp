#include "memprof/abi/sample.h"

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
constexpr std::uint64_t kAfterRegsFields =
    kSamplePhysAddr | kSampleCgroup | kSampleDataPageSize | kSampleCodePageSize;

constexpr std::uint64_t kTrailerFields =
    kSampleTid | kSampleTime | kSampleId | kSampleStreamId | kSampleCpu | kSampleIdentifier;

std::size_t size_of_words(std::uint64_t one_bit_each) {
  return kWord * static_cast<std::size_t>(std::popcount(one_bit_each));
}

// Steps through one-word fields whose total length has been checked.
class WordFields {
 public:
  WordFields(const std::byte* at, std::uint64_t present) : at_(at), present_(present) {}

  template <typename T>
  void read(std::uint64_t field, T& into) {
    if ((present_ & field) != 0) {
      into = load<T>(at_);
      at_ += kWord;
    }
  }

  void read_task(std::uint32_t& pid, std::uint32_t& tid) {
    if ((present_ & kSampleTid) != 0) {
      pid = load<std::uint32_t>(at_);
      tid = load<std::uint32_t>(at_ + sizeof pid);
      at_ += kWord;
    }
  }

  void skip(std::uint64_t field) { at_ += (present_ & field) != 0 ? kWord : 0; }

 private:
  const std::byte* at_;
  std::uint64_t present_;
};

std::uint64_t task_word(std::uint32_t pid, std::uint32_t tid) {
  return std::uint64_t{tid} << 32 | pid;
}

}  // namespace

SampleLayout::SampleLayout(const EventAttr& attr)
    : attr_(attr),
      head_size_(size_of_words(attr.sample_type & kHeadFields)),
      after_regs_size_(size_of_words(attr.sample_type & kAfterRegsFields)),
      trailer_size_(attr.sample_id_all ? size_of_words(attr.sample_type & kTrailerFields) : 0) {}

bool SampleLayout::decode(RecordView record, Sample& sample) const {
  const Bytes body = record.body();
  if (body.size() < head_size_) {
    return false;
  }
  WordFields head(body.data(), attr_.sample_type);
  head.read(kSampleIdentifier, sample.id);
  head.read(kSampleIp, sample.ip);
  head.read_task(sample.pid, sample.tid);
  head.read(kSampleTime, sample.time);
  head.read(kSampleAddr, sample.addr);
  head.read(kSampleId, sample.id);
  head.skip(kSampleStreamId);
  head.read(kSampleCpu, sample.cpu);
  head.read(kSamplePeriod, sample.period);

  ByteCursor cursor(body.subspan(head_size_));
  if (attr_.samples(kVariableFields)) {
    walk_variable_fields(cursor, sample);
  }
  if (attr_.samples(kSampleWeightStruct)) {
    const auto parts = cursor.read<std::uint64_t>();
    sample.weight = static_cast<std::uint32_t>(parts);
    sample.instruction_latency = static_cast<std::uint16_t>(parts >> 32);
  } else if (attr_.samples(kSampleWeight)) {
    sample.weight = cursor.read<std::uint64_t>();
  }
  if (attr_.samples(kSampleDataSrc)) {
    sample.data_src = cursor.read<std::uint64_t>();
  }
  if (after_regs_size_ == 0) {
    return cursor.ok();
  }

  cursor.take(attr_.samples(kSampleTransaction) ? kWord : 0);
  if (attr_.samples(kSampleRegsIntr) && cursor.read<std::uint64_t>() != kRegsAbiNone) {
    cursor.take(size_of_words(attr_.sample_regs_intr));
  }
  const Bytes rest = cursor.take(after_regs_size_);
  if (!cursor.ok()) {
    return false;
  }
  WordFields tail(rest.data(), attr_.sample_type);
  tail.read(kSamplePhysAddr, sample.phys_addr);
  tail.skip(kSampleCgroup);
  tail.read(kSampleDataPageSize, sample.data_page_size);
  return true;
}

void SampleLayout::walk_variable_fields(ByteCursor& cursor, Sample& sample) const {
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
    sample.regs_abi = cursor.read<std::uint64_t>();
    sample.user_regs =
        cursor.take(sample.regs_abi == kRegsAbiNone ? 0 : size_of_words(attr_.sample_regs_user));
  }
  if (attr_.samples(kSampleStackUser)) {
    const auto size = cursor.read<std::uint64_t>();
    cursor.take(size);
    cursor.take(size == 0 ? 0 : kWord);
  }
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
    put(kSampleStackUser, 0);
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
