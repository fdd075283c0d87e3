#include "memprof/capture/record_stream.h"

#include <algorithm>
#include <string>
#include <utility>

#include "memprof/abi/task_records.h"
#include "memprof/capture/heap_stream.h"

namespace memprof::capture {
namespace {

using abi::RecordType;

std::string gap_key(decode::TimerGap gap) {
  return std::string(
      std::ranges::find(decode::kTimerGapNames, gap, &decode::TimerGapName::gap)->key);
}

// Empty for a note of any other kind.
std::vector<perfdata::StallEvidence> stalls_in(abi::RecordView note) {
  perfdata::Notes notes;
  perfdata::read_note(note, notes);
  return std::move(notes.stalls);
}

}  // namespace

abi::EventAttr attr_in_file(const backend::PlannedEvent& event) {
  abi::EventAttr attr = event.attr;
  if (event.role == backend::EventRole::kTimerTicks) {
    attr.sample_type &= ~abi::kSampleRegsUser;
    attr.sample_type |= abi::kSampleAddr | abi::kSampleDataSrc;
    attr.sample_regs_user = 0;
  }
  return attr;
}

RecordStream::RecordStream(const backend::EventPlan& plan, std::span<const perfdata::Event> events,
                           const host::HostPaths& paths, PageFinder pages, perfdata::Writer& writer)
    : kept_types_(plan.filters_in_software ? plan.types : abi::AccessTypes::kBoth),
      has_hardware_(plan.has_hardware()),
      has_bursts_(plan.agent.probe),
      kept_mode_(plan.only_mode),
      build_ids_(paths),
      pages_(std::move(pages)),
      remaps_(paths, plan.agent.probe),
      threads_(paths),
      writer_(writer) {
  for (std::size_t index = 0; index < events.size(); ++index) {
    const backend::PlannedEvent& event = plan.events[index];
    sources_.push_back({.role = event.role,
                        .direction = event.direction,
                        .in_ring = abi::SampleLayout(event.attr),
                        .in_file = abi::SampleLayout(events[index].attr),
                        .first_id = events[index].ids.empty() ? 0 : events[index].ids.front()});
    for (const std::uint64_t id : events[index].ids) {
      source_by_id_[id] = index;
    }
    if (event.role == backend::EventRole::kTimerTicks && !resolver_) {
      resolver_.emplace(paths, ticks_are_the_samples() ? abi::AccessTypes::kBoth : plan.types);
    }
  }
}

// With several events, each samples IDENTIFIER: a sample's first word, and any other record's last.
const RecordStream::Source& RecordStream::source_of(abi::RecordView record) const {
  const Bytes body = record.body();
  if (sources_.size() == 1 || body.empty()) {
    return sources_.front();
  }
  const Bytes id = record.type() == RecordType::kSample ? body : body.last(sizeof(std::uint64_t));
  const auto found = source_by_id_.find(load<std::uint64_t>(id.data()));
  return sources_[found == source_by_id_.end() ? 0 : found->second];
}

void RecordStream::add(abi::RecordView record) {
  if (record.type() == RecordType::kMemprofNote) {
    add_note(record);
    return;
  }
  const Source& source = source_of(record);
  const bool is_sample = record.type() == RecordType::kSample;
  std::uint64_t time = 0;
  if (abi::Sample sample; is_sample && source.in_ring.decode(record, sample)) {
    time = sample.time;
    remaps_.add_sample(sample);
    threads_.add_sample(sample.pid);
  } else {
    time = source.in_ring.decode_trailer(record).value_or(abi::SampleId{}).time;
    remaps_.add_record(time, record);
    threads_.add_record(time, record);
  }
  const bool is_tick = is_sample && source.role == backend::EventRole::kTimerTicks;
  if (is_tick || !has_hardware_ || (resolver_ && TimerResolver::follows(record))) {
    sorter_.add(time, record);
  }
  if (has_hardware_ && !is_tick) {
    write(record);
  }
}

// A note of stalls holds one burst's, which share a time.
void RecordStream::add_note(abi::RecordView note) {
  if (const auto stalls = stalls_in(note); !stalls.empty()) {
    sorter_.add(stalls.front().time, note);
  } else {
    writer_.write_records(note.bytes());
  }
}

void RecordStream::take_sorted(abi::RecordView record) {
  if (record.type() == RecordType::kMemprofNote) {
    for (const perfdata::StallEvidence& stall : stalls_in(record)) {
      note_stall(stall);
    }
    return;
  }
  if (resolver_) {
    resolver_->observe(record);
  }
  if (!has_hardware_ || record.type() == RecordType::kSample) {
    write(record);
  }
}

void RecordStream::add_trace(const abi::AuxtraceRecord& header, RingBytes bytes) {
  writer_.write_trace(header, bytes.first, bytes.second);
  totals_.trace_bytes += bytes.size();
  if (heap_ != nullptr) {
    heap_->add_trace(header, bytes);
  }
}

void RecordStream::end_round() {
  writer_.write_thread_areas(threads_.look_up());
  write_remaps(remaps_.end_round());
  sorter_.end_round([this](std::uint64_t, abi::RecordView record) { take_sorted(record); });
  write_notes(pages_.look_up());
  if (heap_ != nullptr) {
    heap_->end_round();
  }
  // At a round's marker, perf takes what came before the last one as final.
  if (newest_at_last_marker_ <= remaps_.earliest_date()) {
    newest_at_last_marker_ = remaps_.newest_time();
    writer_.end_round();
  } else {
    writer_.flush();
  }
}

void RecordStream::flush() {
  sorter_.finish([this](std::uint64_t, abi::RecordView record) { take_sorted(record); });
}

void RecordStream::finish(perfdata::CommandRun command) {
  flush();
  command.ticked_ns = command.cpu_ns != 0 ? ticked_ns_ : 0;
  totals_.counts.command = command;
  writer_.write_thread_areas(threads_.look_up());
  write_remaps(remaps_.finish());
  write_notes(pages_.look_up_all());
  if (heap_ != nullptr) {
    heap_->finish();
  }
  writer_.finish();
}

void RecordStream::write_notes(std::span<const perfdata::PageFacts> pages) {
  rewritten_.clear();
  perfdata::encode_stall_notes(rewritten_, stalls_);
  writer_.write_records(rewritten_.bytes());
  stalls_.clear();
  if (!pages.empty()) {
    writer_.write_pages(pages);
  }
  if (totals_.counts != counts_written_) {
    counts_written_ = totals_.counts;
    writer_.write_counts(counts_written_);
  }
}

void RecordStream::write(abi::RecordView record) {
  if (record.type() == RecordType::kSample) {
    write_sample(record);
    return;
  }
  if (heap_ != nullptr) {
    heap_->observe(record, source_of(record).in_ring);
  }
  if (record.type() == RecordType::kMmap2) {
    write_mapping(record);
    return;
  }
  note_new_address_space(record);
  totals_.count_losses(record);
  writer_.write_records(record.bytes());
}

void RecordStream::write_sample(abi::RecordView record) {
  const Source& source = source_of(record);
  const bool is_tick = source.role == backend::EventRole::kTimerTicks;
  abi::Sample sample;
  if ((!is_tick && source.role != backend::EventRole::kSamples &&
       source.role != backend::EventRole::kBursts) ||
      !source.in_ring.decode(record, sample)) {
    return;
  }
  ticked_ns_ += is_tick ? sample.period : 0;
  if (kept_mode_ && record.cpu_mode() != *kept_mode_) {
    ++totals_.other_mode;
    return;
  }
  if (heap_ != nullptr && heap_->is_in_agent(sample)) {
    return;
  }
  if (is_tick) {
    write_tick(source, sample, record);
  } else if (passes_types(sample)) {
    if (!source.direction && (sample.data_src & (abi::kOpLoad | abi::kOpStore)) == 0) {
      ++totals_.not_memory;
    }
    ++totals_.samples;
    note_address(sample);
    writer_.write_records(record.bytes());
  }
}

void RecordStream::write_tick(const Source& source, abi::Sample& sample, abi::RecordView record) {
  const ResolvedTick tick = resolver_->resolve(sample, record.cpu_mode());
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
  if (tick.same_object != 0 && ticks_are_the_samples()) {
    note_stall({.pid = sample.pid,
                .tid = sample.tid,
                .time = sample.time,
                .ip = sample.ip,
                .address = tick.same_object,
                .data_src = sample.data_src,
                .flags = perfdata::StallEvidence::kNextOfChase});
  }
  note_address(sample);
  rewritten_.clear();
  source.in_file.encode(rewritten_, sample, record.misc());
  writer_.write_records(rewritten_.bytes());
}

void RecordStream::note_stall(const perfdata::StallEvidence& stall) {
  if (heap_ == nullptr || !heap_->is_agent_code(stall.pid, stall.ip)) {
    note_address({.pid = stall.pid, .time = stall.time, .addr = stall.address});
    stalls_.push_back(stall);
  }
}

void RecordStream::note_address(const abi::Sample& sample) {
  pages_.add(sample);
  if (heap_ != nullptr) {
    heap_->add_sample(sample);
  }
}

bool RecordStream::passes_types(const abi::Sample& sample) {
  const bool passes = abi::selects(kept_types_, sample.data_src);
  totals_.counts.filtered += passes ? 0 : 1;
  return passes;
}

// A build id in the record, unlike one in the file's header, outlives a recorder that is killed.
void RecordStream::write_mapping(abi::RecordView record) {
  const abi::SampleLayout& layout = source_of(record).in_file;
  auto mapping = abi::decode_mmap(record);
  const auto trailer = layout.decode_trailer(record);
  if (!mapping || !trailer) {
    return;
  }
  pages_.note_new_mapping(*mapping);
  if (mapping->executable() && mapping->build_id.empty()) {
    mapping->build_id = build_ids_.of(*mapping);
  }
  rewritten_.clear();
  abi::encode_mmap2(rewritten_, *mapping, layout, *trailer);
  writer_.write_records(rewritten_.bytes());
}

void RecordStream::write_remaps(std::span<const DatedMapping> found) {
  const Source& source = sources_.front();
  for (const auto& [time, mapping] : found) {
    rewritten_.clear();
    abi::encode_mmap2(
        rewritten_, mapping, source.in_file,
        {.pid = mapping.pid, .tid = mapping.tid, .time = time, .id = source.first_id, .cpu = 0});
    writer_.write_records(rewritten_.bytes());
  }
}

void RecordStream::note_new_address_space(abi::RecordView record) {
  if (record.type() == RecordType::kComm) {
    if (const auto comm = abi::decode_comm(record); comm && comm->exec) {
      pages_.note_new_address_space(comm->pid);
    }
  } else if (record.type() == RecordType::kFork) {
    if (const auto task = abi::decode_task(record); task && task->pid == task->tid) {
      pages_.note_new_address_space(task->pid);
    }
  }
}

}  // namespace memprof::capture
