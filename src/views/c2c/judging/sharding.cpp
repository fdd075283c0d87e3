#include <algorithm>
#include <array>
#include <string_view>

#include <fmt/format.h>

#include "judging/neighbours.h"
#include "judging/remedies.h"
#include "memprof/types/path.h"

// Data that threads truly share needs a change to the algorithm, and which one depends on what the
// data is for. Its type and the instruction that writes it are the evidence.
namespace memprof::c2c {
namespace {

constexpr std::uint64_t kLeastRivalWritePercent = 5;
// With more of its samples in code that only reads it, a total is needed while it grows.
constexpr std::uint64_t kMostReadPercentOfTotal = 20;

enum class Purpose : std::uint8_t { kLock, kReferenceCount, kTotal, kTicket, kOther };

template <typename Is>
bool is_inside(const Offset& offset, Is is) {
  return offset.place.type != nullptr &&
         std::ranges::any_of(types::Path(offset.place, offset.width).steps(), is);
}

bool is_lock(const Offset& offset) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"mutex", "Mutex", "rwlock", "RwLock", "spinlock", "SpinLock", "Spinlock", "omp_lock"});
  return offset.update == decode::Update::kSwap || is_used_by_thread_library(offset) ||
         is_inside(offset, [&](const types::Path::Step& step) {
           return std::ranges::any_of(kNames, [&](std::string_view name) {
             return step.type->name.find(name) != std::string::npos;
           });
         });
}

bool is_reference_count(const Offset& offset) {
  return is_inside(offset, [](const types::Path::Step& step) {
    return step.type->name.starts_with("std::_Sp_counted_base") ||
           step.type->name.ends_with("::__shared_count") ||
           (step.type->is_counted_block && step.member != &step.type->members.back());
  });
}

bool is_often_read(const Offset& offset) {
  std::uint64_t reads = 0;
  for (const CodeUse& code : offset.code) {
    reads += code.writes ? 0 : code.samples;
  }
  return reads * 100 > kMostReadPercentOfTotal * offset.sums.samples;
}

Purpose purpose_of(const Offsets& offsets, const Offset& busiest) {
  if (std::ranges::any_of(offsets, [](const Offset* offset) { return is_lock(*offset); })) {
    return Purpose::kLock;
  }
  if (is_reference_count(busiest)) {
    return Purpose::kReferenceCount;
  }
  if (busiest.update == decode::Update::kNotAtomic) {
    return Purpose::kOther;
  }
  const bool is_total = busiest.update == decode::Update::kCombine && !is_often_read(busiest);
  return is_total ? Purpose::kTotal : Purpose::kTicket;
}

// Several numbers of one object, with no member's name to tell them apart.
bool are_elements(const Labels& labels, const Offsets& offsets) {
  return offsets.size() > 1 && std::ranges::all_of(offsets, [&](const Offset* offset) {
           return offset->object.text == offsets[0]->object.text && offset->place.type != nullptr &&
                  offset->field.text == offsets[0]->field.text &&
                  (offset->field.is_hint || labels.names(offsets).size() == 1);
         });
}

// Empty if the user has no struct there.
std::string own_type_name(const Offset& offset) {
  if (offset.place.type != nullptr) {
    const types::Path path(offset.place, offset.width);
    for (const types::Path::Step& step : path.steps()) {
      if (is_own_struct(*step.type)) {
        return step.type->name;
      }
    }
  }
  return {};
}

}  // namespace

bool has_rival_writers(const ByteUse& use) {
  return use.writers.size() > 1 &&
         use.rival_write_bursts * 100 >= kLeastRivalWritePercent * use.write_bursts;
}

Sharding find_sharding(const SharedLine& line, const Labels& labels, const Offsets& shared) {
  const Offset& busiest = **std::ranges::max_element(
      shared, {}, [](const Offset* offset) { return offset->sums.samples; });
  const Purpose purpose = purpose_of(shared, busiest);
  const bool is_array = purpose != Purpose::kLock && are_elements(labels, shared);
  std::string data = labels.list(shared);
  if (is_array && !has_own_field(busiest)) {
    data = busiest.is_variable() ? busiest.object.text : "this array";
  }
  if (std::ranges::none_of(shared, [&](const Offset* offset) {
        return has_rival_writers(labels.use_at(*offset));
      })) {
    return {data, "write less often, or let the readers keep a copy"};
  }

  Remedy remedy{.kind = Remedy::Kind::kShard,
                .subject = own_type_name(busiest),
                .summary = fmt::format("Giving each thread its own copy of {}", data)};
  std::string cure;
  switch (purpose) {
    case Purpose::kLock:
      remedy.kind = Remedy::Kind::kShardLock;
      remedy.summary = "Taking the lock less often";
      cure =
          "let each thread gather its updates and take the lock once for a batch, or split the "
          "data into parts with a lock each";
      break;
    case Purpose::kReferenceCount:
      data = "a reference count";
      remedy.summary = "Passing a reference in place of a counted pointer";
      cure = "copy the counted pointer once for each thread, and pass a plain reference from there";
      break;
    case Purpose::kTotal:
      cure = "let each thread add to a local copy, and add that to the shared one at the end";
      break;
    case Purpose::kTicket:
      cure = is_array
                 ? "give each thread a copy, and combine them at the end"
                 : "if only the total matters, let each thread add to a local copy and combine "
                   "them at the end; if each value is used, claim a batch at a time";
      break;
    case Purpose::kOther:
      cure = "write less often, or give each thread a copy and combine them later";
      break;
  }
  if (remedy.subject.empty()) {
    remedy.subject = busiest.object.text;
  }
  remedy.edit = fmt::format("Several threads write {}: {}.", data, cure);
  // With the writes gone, whatever else is on the line stops waiting too.
  for (const Offset& offset : line.offsets) {
    remedy.offsets.push_back(offset.offset);
  }
  return {data, cure, std::move(remedy)};
}

}  // namespace memprof::c2c
