#include "heap/brief_programs.h"

#include <sys/auxv.h>

#include <algorithm>
#include <atomic>

#include "memprof/channel/heap_records.h"
#include "session.h"
#include "thread.h"

namespace memprof::agent::heap {
namespace {

constexpr std::uint64_t kBriefCpuTimeNs = 4'000'000;
constexpr std::uint64_t kBriefRunsBelieved = 32;
// An entry of Header::brief_runs is a hash of the program's path, with the count in these bits.
constexpr std::uint64_t kRunCountMask = 0xff;

constinit std::uint64_t program_hash = 0;
constinit std::uint32_t started_pid = 0;  // A fork's child may be brief where its program is not.
constinit std::atomic<bool> is_taken_for_brief = false;
constinit std::atomic<std::uint8_t> last_looked_at = 0;  // the channel's coarse time

std::atomic_ref<std::uint64_t> runs_entry() {
  auto& entries = session().channel.header().brief_runs;
  return std::atomic_ref(entries[(program_hash >> 32) % entries.size()]);
}

std::uint64_t brief_runs_so_far() {
  const std::uint64_t entry = runs_entry().load(kRelaxed);
  return (entry & ~kRunCountMask) == program_hash ? entry & kRunCountMask : 0;
}

bool has_been_brief() {
  return session().pid == started_pid && !may_have_other_threads() &&
         thread_cpu_time_ns() < kBriefCpuTimeNs;
}

}  // namespace

void look_up_earlier_runs() {
  std::uint64_t hash = 0;
  for (const char* letter = pointer_to<const char>(getauxval(AT_EXECFN));
       letter != nullptr && *letter != '\0'; ++letter) {
    hash = mix_hash(hash, static_cast<unsigned char>(*letter));
  }
  program_hash = hash & ~kRunCountMask;
  started_pid = session().pid;
  last_looked_at = session().channel.coarse_time();
  is_taken_for_brief = brief_runs_so_far() >= kBriefRunsBelieved;
}

bool is_in_brief_run(std::size_t size) {
  if (!is_taken_for_brief.load(kRelaxed) || size >= channel::kAlwaysFollowedBytes) {
    return false;
  }
  // The CPU time takes a system call.
  if (const std::uint8_t time = session().channel.coarse_time();
      last_looked_at.exchange(time, kRelaxed) != time && !has_been_brief()) {
    is_taken_for_brief = false;
  }
  return is_taken_for_brief.load(kRelaxed);
}

void count_this_run() {
  if (session().pid == started_pid) {
    const std::uint64_t runs = has_been_brief() ? brief_runs_so_far() + 1 : 0;
    runs_entry().store(program_hash | std::min(runs, kRunCountMask), kRelaxed);
  }
}

}  // namespace memprof::agent::heap
