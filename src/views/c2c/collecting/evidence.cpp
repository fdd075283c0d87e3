#include "collecting/evidence.h"

#include <algorithm>

#include "memprof/decode/instruction.h"
#include "memprof/symbols/system_source.h"

namespace memprof::c2c {
namespace {

// A store with fewer ticks on the way to it, or fewer for each on its load, may be a rare one.
constexpr std::uint64_t kTicksOnWayToStore = 3;
constexpr std::uint64_t kMostLoadTicksForEach = 100;

}  // namespace

std::uint8_t EvidenceReader::flags_of(std::uint64_t data_src) {
  const auto source = abi::DataSource::unpack(data_src);
  const bool loads = (source.op & abi::kOpLoad) != 0;
  // A locked instruction writes, though only its load may have been sampled.
  const bool stores =
      (source.op & abi::kOpStore) != 0 || (loads && (source.lock & abi::kLockLocked) != 0);
  // AMD's other complex has the flag of a remote cache. Power's other core of the same chip has
  // not.
  const bool remote =
      source.is_on_other_node() || (source.remote && (source.lvl & abi::kLvlRemoteCache1) != 0);
  const auto flag_if = [](bool holds, std::uint8_t flag) { return holds ? flag : 0; };
  return static_cast<std::uint8_t>(
      flag_if(loads, kReads) | flag_if(stores, kWrites) | flag_if(remote, kRemote) |
      flag_if(loads && (source.snoop & abi::kSnoopHitModified) != 0, kHitm) |
      flag_if(loads && (source.snoopx & abi::kSnoopxPeer) != 0, kPeer));
}

EvidenceReader::DecodedAccess EvidenceReader::decode_at(access::Module& module,
                                                        std::uint64_t place) {
  const symbols::ElfFile* const image = module.image();
  const auto address = image != nullptr ? module.address_of(place) : std::nullopt;
  const auto set =
      address ? decode::instruction_set_of(image->is_64_bit(), image->machine()) : std::nullopt;
  if (!set) {
    return {};
  }
  // Each read of the image opens its file again, and the search ahead seldom goes far.
  constexpr std::uint64_t kNearbyBytes = 512;
  const std::vector<std::byte> nearby = image->read(*address, kNearbyBytes);
  const auto read = [&](std::uint64_t at, std::uint64_t size) {
    const std::uint64_t skipped = at - *address;  // huge for a jump back
    if (skipped > nearby.size() || size > nearby.size() - skipped) {
      return image->read(at, size);
    }
    const Bytes wanted = Bytes(nearby).subspan(skipped, size);
    return std::vector(wanted.begin(), wanted.end());
  };
  const auto instruction =
      decode::decode_instruction(*set, read(*address, decode::kMaxInstructionBytes));
  if (!instruction) {
    return {};
  }
  const unsigned width = instruction->access_width;
  decode::FoundStore store{decode::WriteBack::kSurely};
  if ((instruction->access.op & abi::kOpStore) == 0) {
    store = decode::find_write_back(*set, read, *address, width);
    store.first -= *address;
    store.last -= *address;
  }
  return {instruction->access.op, static_cast<std::uint8_t>(std::min<unsigned>(width, UINT8_MAX)),
          store};
}

SampledCode EvidenceReader::code(query::KeyReader& reader, const access::Access& access) {
  const access::CodePlace found = reader.resolver().sampled_place(access);
  SampledCode sampled{found.module, found.address - found.shift, found.hint};
  if (sampled.module == nullptr) {
    return sampled;
  }
  const DecodedAccess decoded = decoded_[sampled.module].get(
      sampled.place, [&] { return decode_at(*sampled.module, sampled.place); });
  // Otherwise the sample's IP has skidded, or it is of the instruction's other operand.
  const std::uint64_t op = access.data_src & (abi::kOpLoad | abi::kOpStore);
  if (op != 0 && (decoded.op & op) == op) {
    sampled.width = decoded.width;
    sampled.store = decoded.store;
  }
  return sampled;
}

OwnCalls EvidenceReader::own_calls(query::KeyReader& reader, const access::Access& access) {
  const auto is_own = [](const access::CodePlace& place) {
    const auto frames = place.module->source_frames(place.address - place.shift);
    return frames.empty() ||
           !std::ranges::all_of(frames, symbols::is_system_source, &symbols::SourceFrame::file);
  };
  OwnCalls calls{};
  if (!access.has_stack()) {
    return calls;
  }
  reader.resolver().stack(access, stack_);
  std::size_t count = 0;
  for (const access::CodePlace& call : std::span(stack_).subspan(1)) {
    if (call.module == nullptr || count == calls.size()) {
      break;
    }
    const std::uint64_t place = call.address - call.shift;
    if (is_own_[call.module].get(place, [&] { return is_own(call); })) {
      calls.at(count++) = {call.module, place};
    }
  }
  return calls;
}

std::uint8_t EvidenceReader::with_write_back(std::uint8_t stated, query::KeyReader& reader,
                                             const access::Access& access) {
  if ((stated & (kReads | kWrites)) != kReads) {
    return stated;
  }
  const decode::FoundStore store = code(reader, access).store;
  if (store.write_back == decode::WriteBack::kSurely) {
    return stated | kWrites;
  }
  // Bursts and hardware sample stores by their number, so one that they do not see is rare.
  const bool can_miss_store = is_clock(access) && has_only_ticks();
  if (store.write_back != decode::WriteBack::kPerhaps || !can_miss_store) {
    return stated;
  }
  return stated | (is_reached(store, access) ? kWrites : kMayWrite);
}

bool EvidenceReader::is_reached(const decode::FoundStore& store, const access::Access& load) const {
  if (ticks_ == nullptr) {
    return false;
  }
  const std::uint64_t on_way = ticks_->count(load.tid, load.ip + store.first, load.ip + store.last);
  return on_way >= kTicksOnWayToStore &&
         on_way * kMostLoadTicksForEach >= ticks_->count(load.tid, load.ip, load.ip);
}

}  // namespace memprof::c2c
