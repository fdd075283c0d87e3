#include "stream/record_stream.h"

#include <algorithm>
#include <string>
#include <utility>

#include "memprof/channel/records.h"
#include "raw_clock.h"

namespace memprof::capture {
namespace {

using backend::EventRole;
using perfdata::LossCause;

std::string gap_key(decode::TimerGap gap) {
  return std::string(
      std::ranges::find(decode::kTimerGapNames, gap, &decode::TimerGapName::gap)->key);
}

}  // namespace

abi::EventAttr attr_in_file(const backend::PlannedEvent& event) {
  abi::EventAttr attr = event.attr;
  if (event.role == EventRole::kTimerTicks) {
    attr.sample_type |= abi::kSampleAddr | abi::kSampleDataSrc;
  }
  attr.sample_type &= ~(abi::kSampleRegsUser | abi::kSampleStackUser);
  attr.sample_regs_user = 0;
  attr.sample_stack_user = 0;
  return attr;
}

RecordStream::RecordStream(const backend::EventPlan& plan, const SourceDescription& sources,
                           const host::HostPaths& paths, std::optional<std::uint32_t> only_node,
                           RecordSink& sink)
    : kept_types_(plan.filters_in_software ? plan.types : abi::AccessTypes::kBoth),
      has_hardware_(plan.has_hardware()),
      has_unsorted_samples_(plan.traces() || (has_hardware_ && !plan.copies_stacks())),
      has_bursts_(plan.agent.probe),
      kept_mode_(plan.only_mode),
      files_(sources.files.value_or(paths)),
      moved_text_(tasks_, files_),
      resolver_(tasks_, files_, ticks_are_the_samples() ? abi::AccessTypes::kBoth : plan.types),
      build_ids_(files_),
      pages_(paths, only_node),
      page_trial_(paths),
      remaps_(tasks_, paths, plan.agent.probe),
      threads_(paths),
      heap_(plan, paths, sources.segment, sources.trace_clock, sink.live_span_ns()),
      sink_(sink) {
  for (const perfdata::Event& described : sources.events) {
    for (const std::uint64_t id : described.ids) {
      event_by_id_[id] = events_.size();
    }
    const backend::PlannedEvent& planned = plan.events.at(events_.size());
    events_.push_back({.role = planned.role,
                       .direction = planned.direction,
                       .in_ring = abi::SampleLayout(planned.attr),
                       .in_file = abi::SampleLayout(described.attr),
                       .first_id = described.ids.empty() ? 0 : described.ids.front()});
  }
  if (const auto& timer = plan.agent.timer) {
    Event fallback = events_.back();
    fallback.in_ring = abi::SampleLayout(timer->attr);
    event_by_id_[channel::kTimerEventId] = events_.size();
    events_.push_back(fallback);
  }
  // Each enricher hears of tasks in the order in which it gets its samples.
  using enum LiveTasks::Order;
  const LiveTasks::Order as_written = has_unsorted_samples_ ? kAsDrained : kByTime;
  tasks_.subscribe(threads_, kAsDrained);
  tasks_.subscribe(remaps_, kAsDrained);
  tasks_.subscribe(pages_, as_written);
  if (sources.segment != nullptr) {
    tasks_.subscribe(heap_, as_written);
  }
}

// With several events, each samples IDENTIFIER: a sample's first word, and any other record's last.
const RecordStream::Event& RecordStream::event_of(abi::RecordView record) const {
  const Bytes body = record.body();
  if (events_.size() == 1 || body.empty()) {
    return events_.front();
  }
  const Bytes id =
      record.type() == abi::RecordType::kSample ? body : body.last(sizeof(std::uint64_t));
  const auto found = event_by_id_.find(load<std::uint64_t>(id.data()));
  return events_[found == event_by_id_.end() ? 0 : found->second];
}

abi::RecordView RecordStream::trimmed(abi::RecordView raw, ByteBuffer& storage) const {
  const Event& event = event_of(raw);
  abi::Sample sample;
  if (raw.type() != abi::RecordType::kSample || !event.has_stacks() ||
      !event.in_ring.decode(raw, sample)) {
    return raw;
  }
  storage.clear();
  event.in_ring.encode(storage, sample, raw.misc());
  return abi::RecordView(storage.bytes());
}

void RecordStream::add(abi::RecordView raw) {
  const Event& event = event_of(raw);
  DecodedRecord record(raw, event.in_ring);
  newest_time_ = std::max(newest_time_, record.id.time);
  bool is_sorted = !has_unsorted_samples_;
  if (const auto* sample = std::get_if<abi::Sample>(&record.body)) {
    remaps_.add_sample(*sample);
    threads_.add_sample(sample->pid);
    is_sorted = is_sorted || event.role == EventRole::kTimerTicks;
  } else if (record.is_about_tasks()) {
    tasks_.announce(record);
    if (has_unsorted_samples_) {
      write(record);
    }
    is_sorted = true;
  } else if (raw.type() == abi::RecordType::kMemprofNote) {
    is_sorted = std::holds_alternative<DecodedRecord::Stalls>(record.body);
  }
  if (is_sorted) {
    sorter_.add(std::move(record));
  } else {
    write(record);
  }
}

void RecordStream::take_sorted(DecodedRecord& record) {
  if (moved_text_.waits_before(record.id.time)) {
    restore_moved_text();
  }
  tasks_.apply(record);
  if (const auto* mapping = std::get_if<abi::MmapRecord>(&record.body)) {
    moved_text_.add(*mapping, record.id.time);
  }
  if (!has_unsorted_samples_ || !record.is_about_tasks()) {
    write(record);
  }
}

void RecordStream::restore_moved_text() {
  const Event& event = events_.front();
  for (const auto& [time, text] : moved_text_.find()) {
    ByteBuffer bytes;
    abi::encode_mmap2(
        bytes, text, event.in_ring,
        {.pid = text.pid, .tid = text.tid, .time = time, .id = event.first_id, .cpu = 0});
    DecodedRecord record(abi::RecordView(bytes.bytes()), event.in_ring);
    tasks_.apply(record);
    write(record);
  }
}

void RecordStream::add_trace(const abi::AuxtraceRecord& header, Bytes bytes) {
  sink_.add_trace(header, bytes);
  totals_.trace_bytes += bytes.size();
  heap_.add_trace(header, bytes);
  page_trial_.add_trace();
}

void RecordStream::end_round() {
  // These two race the program, and the first tick in a large binary can take seconds to resolve.
  notes_.thread_areas = threads_.look_up();
  remaps_.look_at_sampled_processes(newest_time_);
  sorter_.end_round([this](DecodedRecord& record) { take_sorted(record); });
  restore_moved_text();
  write_remaps(remaps_.end_round());
  notes_.pages = pages_.look_up();
  notes_.heap = heap_.end_round();
  write_notes();
  // A mapping that is found later is dated back, and must not land behind a marker.
  const bool is_ordered = newest_at_last_marker_ <= remaps_.earliest_date(newest_time_);
  if (is_ordered) {
    newest_at_last_marker_ = newest_time_;
  }
  sink_.end_round(is_ordered);
}

void RecordStream::flush() {
  sorter_.finish([this](DecodedRecord& record) { take_sorted(record); });
  restore_moved_text();
}

RecordingTotals RecordStream::finish(perfdata::CommandRun command) {
  flush();
  command.ticked_ns = command.cpu_ns != 0 ? ticked_ns_ : 0;
  totals_.counts.command = command;
  totals_.counts.ended = read_clocks();
  notes_.thread_areas = threads_.look_up();
  write_remaps(remaps_.finish());
  notes_.pages = pages_.look_up_all();
  notes_.heap = heap_.finish();
  totals_.counts.page_trial = page_trial_.run(command.system_ns);
  write_notes();
  sink_.finish();

  totals_.heap = heap_.summary();
  totals_.losses[LossCause::kInAgent] = totals_.heap.agent_samples;
  totals_.losses[LossCause::kHeapRecord] = totals_.heap.dropped_records;
  totals_.builds = build_ids_.builds();
  return totals_;
}

void RecordStream::write_notes() {
  totals_.counts.filtered = totals_.losses[LossCause::kOtherType];
  if (totals_.counts != counts_written_) {
    notes_.counts = counts_written_ = totals_.counts;
  }
  if (const auto span_ns = sink_.live_span_ns()) {
    serve_live_sink(*span_ns);
  }
  sink_.add_notes(std::exchange(notes_, {}));
}

void RecordStream::serve_live_sink(std::uint64_t span_ns) {
  notes_.newest_heap_sample = heap_.newest_sample();
  if (newest_time_ - pages_forgotten_at_ > span_ns) {
    pages_forgotten_at_ = newest_time_;
    pages_.forget_pages();
  }
  if (std::exchange(builds_told_, build_ids_.build_count()) != build_ids_.build_count()) {
    notes_.builds = build_ids_.builds();
  }
  const Event& event = events_.front();
  for (const abi::TaskRecord& exit : exits_.look(newest_time_)) {
    ByteBuffer bytes;
    abi::encode_task(
        bytes, abi::RecordType::kExit, exit, event.in_ring,
        {.pid = exit.pid, .tid = exit.tid, .time = exit.time, .id = event.first_id, .cpu = 0});
    add(abi::RecordView(bytes.bytes()));
  }
}

void RecordStream::write(DecodedRecord& record) {
  if (auto* sample = std::get_if<abi::Sample>(&record.body)) {
    write_sample(*sample, record.raw);
  } else if (const auto* stalls = std::get_if<DecodedRecord::Stalls>(&record.body)) {
    for (const perfdata::StallEvidence& stall : *stalls) {
      note_stall(stall);
    }
  } else if (std::holds_alternative<DecodedRecord::TooShort>(record.body)) {
    ++totals_.losses[LossCause::kUnusable];
  } else if (const auto* mapping = std::get_if<abi::MmapRecord>(&record.body);
             mapping != nullptr && mapping->executable() && mapping->build_id.empty()) {
    // A build id in the record, unlike one in the file's header, outlives a killed recorder.
    abi::MmapRecord identified = *mapping;
    identified.build_id = build_ids_.of(*mapping);
    write_mapping(identified, event_of(record.raw), record.id);
  } else {
    heap_.observe_switch(record);
    totals_.losses.add_record(record.raw);
    sink_.add_records(record.raw.bytes());
  }
}

void RecordStream::write_sample(abi::Sample& sample, abi::RecordView raw) {
  const Event& event = event_of(raw);
  const bool is_tick = event.role == EventRole::kTimerTicks;
  if (!is_tick && event.role != EventRole::kSamples && event.role != EventRole::kBursts) {
    ++totals_.losses[LossCause::kUnusable];
    return;
  }
  ticked_ns_ += is_tick ? sample.period : 0;
  if (kept_mode_ && raw.cpu_mode() != *kept_mode_) {
    ++totals_.losses[LossCause::kOtherMode];
    return;
  }
  if (heap_.is_in_agent(sample)) {
    return;
  }
  if (event.has_stacks()) {
    unwinder_.unwind(event.in_ring.attr(), sample);
  }
  if (is_tick) {
    write_tick(event, sample, raw);
  } else if (passes_types(sample)) {
    if (!event.direction && (sample.data_src & (abi::kOpLoad | abi::kOpStore)) == 0) {
      ++totals_.not_memory;
    }
    ++totals_.samples;
    page_trial_.add_access(sample);
    note_address(sample);
    if (event.has_stacks()) {
      rewrite(event, sample, raw);
    } else {
      sink_.add_records(raw.bytes());
    }
  }
}

void RecordStream::write_tick(const Event& event, abi::Sample& sample, abi::RecordView raw) {
  const ResolvedTick tick = resolver_.resolve(sample, raw.cpu_mode());
  page_trial_.add_tick(sample);
  if (ticks_are_the_samples() && !passes_types(sample)) {
    return;
  }
  if (!has_hardware_) {
    ++totals_.samples;
    if (tick.gap) {
      ++totals_.counts.no_address[gap_key(*tick.gap)];
    }
  }
  // Other backends have the instruction's real accesses, which these would only dilute.
  if (tick.same_object != 0 &&
      (ticks_are_the_samples() || (has_bursts_ && sample.id == channel::kTimerEventId))) {
    note_stall({.pid = sample.pid,
                .tid = sample.tid,
                .time = sample.time,
                .ip = sample.ip,
                .address = tick.same_object,
                .data_src = sample.data_src,
                .flags = perfdata::StallEvidence::kNextOfChase});
  }
  note_address(sample);
  rewrite(event, sample, raw);
}

void RecordStream::rewrite(const Event& event, const abi::Sample& sample, abi::RecordView raw) {
  rewritten_.clear();
  event.in_file.encode(rewritten_, sample, raw.misc());
  sink_.add_records(rewritten_.bytes());
}

void RecordStream::note_stall(const perfdata::StallEvidence& stall) {
  if (!heap_.is_agent_code(stall.pid, stall.ip)) {
    note_address({.pid = stall.pid, .time = stall.time, .addr = stall.address});
    page_trial_.add_stall(stall);
    notes_.stalls.push_back(stall);
  }
}

void RecordStream::note_address(const abi::Sample& sample) {
  pages_.add(sample);
  heap_.add_sample(sample);
}

bool RecordStream::passes_types(const abi::Sample& sample) {
  const bool passes = abi::selects(kept_types_, sample.data_src);
  totals_.losses[LossCause::kOtherType] += passes ? 0 : 1;
  return passes;
}

void RecordStream::write_mapping(const abi::MmapRecord& mapping, const Event& event,
                                 const abi::SampleId& id) {
  rewritten_.clear();
  abi::encode_mmap2(rewritten_, mapping, event.in_file, id);
  sink_.add_records(rewritten_.bytes());
}

void RecordStream::write_remaps(const std::vector<DatedMapping>& found) {
  const Event& event = events_.front();
  for (const auto& [time, mapping] : found) {
    write_mapping(
        mapping, event,
        {.pid = mapping.pid, .tid = mapping.tid, .time = time, .id = event.first_id, .cpu = 0});
  }
}

}  // namespace memprof::capture
