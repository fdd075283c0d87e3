#pragma once

#include <cstdint>

#include "memprof/abi/sample.h"
#include "memprof/backend/event_plan.h"
#include "memprof/channel/records.h"
#include "memprof/perfdata/losses.h"
#include "memprof/perfdata/probe_notes.h"

namespace memprof::capture {

class TimerFallback;

// Past this, processes that ran without the agent are counted but not named.
inline constexpr std::size_t kMaxUnsampledEntries = 100'000;

struct AgentTotals {
  perfdata::ProbeNotes notes;
  perfdata::Losses losses;
  std::uint64_t programs = 0;  // that the agent started in
};

// Turns what agents write into the records of the plan's events, and into notes. Nothing is passed
// on as it came: a program can write anything to the channel, at any time, so each record is
// copied, taken apart and encoded afresh.
class AgentRecords {
 public:
  explicit AgentRecords(const backend::EventPlan& plan);

  // From now on it is told which processes have their agent's ticks.
  void hand_over_to(TimerFallback& fallback) { fallback_ = &fallback; }
  // Records are believed only if they are stamped within these times.
  void expect_times(std::uint64_t earliest, std::uint64_t latest);
  // Appends what `shared` becomes, which may be nothing.
  void translate(Bytes shared, ByteBuffer& out);
  void count_malformed() { ++totals_.losses[perfdata::LossCause::kMalformed]; }
  // Appends the counts of bursts, if they have changed.
  void end_round(ByteBuffer& out);
  void encode_lost(std::uint64_t count, ByteBuffer& out) const;

  const AgentTotals& totals() const { return totals_; }

 private:
  bool translate_sample(abi::RecordView record, ByteBuffer& out);
  bool translate_task_record(abi::RecordView record, const abi::SampleId& id, ByteBuffer& out);
  bool count_burst(ByteCursor body);
  bool note_unsampled(ByteCursor body, std::uint64_t time, channel::UnsampledPart part,
                      ByteBuffer& out);
  bool is_believable(std::uint32_t pid, std::uint64_t time) const;

  bool probe_;
  abi::AccessTypes types_;
  std::uint64_t ldlat_cycles_;
  abi::SampleLayout sent_access_;
  abi::SampleLayout sent_tick_;
  abi::SampleLayout planned_access_;
  abi::SampleLayout planned_tick_;
  TimerFallback* fallback_ = nullptr;
  std::uint64_t earliest_ = 0;
  std::uint64_t latest_ = 0;
  ByteBuffer copy_;
  AgentTotals totals_;
  ByteBuffer chain_;
  bool bursts_changed_ = false;
};

}  // namespace memprof::capture
