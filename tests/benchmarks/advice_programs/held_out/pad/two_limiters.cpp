// An upload thread and a download thread each seal packets and charge them to their own allowance.

#include <sched.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <thread>

#ifdef FIXED
#include "advised.h"
#else
struct Link {
  std::atomic<int64_t> upload_credit;
  uint64_t upload_refills;
  std::atomic<int64_t> download_credit;
  uint64_t download_refills;
};
#endif

constexpr uint64_t kPackets = 50'000'000;
constexpr int64_t kRefill = 1 << 20;

// A scheduler may leave both threads on one CPU, where they would not contend.
static void RunOn(int cpu) {
  cpu_set_t cpus{};
  CPU_SET(cpu, &cpus);
  sched_setaffinity(0, sizeof cpus, &cpus);
}

static uint64_t Seal(uint64_t tag) {
  for (int round = 0; round < 8; ++round) {
    tag = (tag ^ tag >> 33) * 0xff51afd7ed558ccdU + round;
  }
  return tag;
}

[[gnu::noinline]] static uint64_t Upload(Link& link) {
  RunOn(1);
  uint64_t tag = 1;
  for (uint64_t packet = 0; packet < kPackets; ++packet) {
    tag = Seal(tag + packet);
    if (link.upload_credit.fetch_sub(64 + tag % 1024) < 0) {
      link.upload_credit += kRefill;
      ++link.upload_refills;
    }
  }
  return tag;
}

[[gnu::noinline]] static uint64_t Download(Link& link) {
  RunOn(0);
  uint64_t tag = 2;
  for (uint64_t packet = 0; packet < kPackets; ++packet) {
    tag = Seal(tag ^ packet);
    if (link.download_credit.fetch_sub(512 + tag % 1024) < 0) {
      link.download_credit += kRefill;
      ++link.download_refills;
    }
  }
  return tag;
}

int main() {
  alignas(64) static Link link;
  uint64_t sent = 0;
  std::thread uploader([&] { sent = Upload(link); });
  const uint64_t received = Download(link);
  uploader.join();
  const uint64_t checksum = (sent ^ received) + link.upload_refills + link.download_refills;
  std::printf("%llu\n", static_cast<unsigned long long>(checksum));
}
