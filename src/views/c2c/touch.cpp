#include "touch.h"

#include "memprof/abi/data_source.h"

namespace memprof::c2c {

std::uint8_t flags_of(std::uint64_t data_src) {
  const auto source = abi::DataSource::unpack(data_src);
  const bool loads = (source.op & abi::kOpLoad) != 0;
  // A locked instruction writes, though only its load may have been sampled.
  const bool stores =
      (source.op & abi::kOpStore) != 0 || (loads && (source.lock & abi::kLockLocked) != 0);
  // Before Zen 4, IBS gives a cache of the same node as both L3 and a remote cache.
  const bool remote =
      source.remote || ((source.lvl & (abi::kLvlRemoteCache1 | abi::kLvlRemoteCache2)) != 0 &&
                        (source.lvl & abi::kLvlL3) == 0);
  const auto flag_if = [](bool holds, std::uint8_t flag) { return holds ? flag : 0; };
  return static_cast<std::uint8_t>(
      flag_if(loads, kReads) | flag_if(stores, kWrites) | flag_if(remote, kRemote) |
      flag_if(loads && (source.snoop & abi::kSnoopHitModified) != 0, kHitm) |
      flag_if(loads && (source.snoopx & abi::kSnoopxPeer) != 0, kPeer));
}

void count_snoop(SnoopCounts& counts, std::uint8_t flags) {
  const bool remote = (flags & kRemote) != 0;
  if ((flags & kHitm) != 0) {
    ++(remote ? counts.remote_hitm : counts.local_hitm);
  }
  if ((flags & kPeer) != 0) {
    ++(remote ? counts.remote_peer : counts.local_peer);
  }
}

void Sums::add(const Sums& other) {
  samples += other.samples;
  bursts += other.bursts;
  weight += other.weight;
  period += other.period;
  amount += other.amount;
  snoops.local_hitm += other.snoops.local_hitm;
  snoops.remote_hitm += other.snoops.remote_hitm;
  snoops.local_peer += other.snoops.local_peer;
  snoops.remote_peer += other.snoops.remote_peer;
}

void Tally::add(const Touch& touch) {
  sums_.period += touch.period;
  if (touch.has(kTimeOnly)) {
    return;
  }
  sums_.bursts += sums_.samples == 0 || touch.time != last_time_ || touch.tid != last_tid_ ? 1 : 0;
  last_time_ = touch.time;
  last_tid_ = touch.tid;
  ++sums_.samples;
  sums_.weight += touch.weight;
  count_snoop(sums_.snoops, touch.flags);
}

}  // namespace memprof::c2c
