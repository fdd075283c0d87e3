#include "gather.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <numeric>
#include <tuple>

#include "census.h"
#include "flag_reader.h"
#include "memprof/base/error.h"

namespace memprof::c2c {
namespace {

// Beyond this many passes, memory grows rather than the time for each sample.
constexpr std::uint64_t kMostShares = 16;

std::uint32_t saturated(std::uint64_t value) {
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(value, UINT32_MAX));
}

// Room for the touches of some consecutive bins. Workers may add to it at once.
class Bins {
 public:
  Bins(std::span<const std::uint64_t> all_sizes, std::size_t first, std::size_t end)
      : first_(first), starts_(end - first + 1), filled_(end - first) {
    const auto sizes = all_sizes.subspan(first, end - first);
    std::partial_sum(sizes.begin(), sizes.end(), starts_.begin() + 1);
    touches_ = std::make_unique_for_overwrite<Touch[]>(starts_.back());
  }

  std::size_t count() const { return filled_.size(); }
  bool wants(LineId line) const {
    const std::size_t index = bin_of(line) - first_;
    return index < count() && size(index) != 0;
  }

  // They are of one line, which is wanted.
  void add(Touches touches) {
    const std::size_t index = bin_of(touches.front().line) - first_;
    const std::uint64_t at = filled_[index].fetch_add(touches.size(), std::memory_order_relaxed);
    if (at + touches.size() <= size(index)) {
      std::ranges::copy(touches, &touches_[starts_[index] + at]);
    }
  }

  // Nothing unless it got just the touches that it has room for.
  std::optional<std::span<Touch>> at(std::size_t index) {
    return filled_[index] == size(index)
               ? std::optional(std::span(touches_.get() + starts_[index], size(index)))
               : std::nullopt;
  }

 private:
  std::uint64_t size(std::size_t index) const { return starts_[index + 1] - starts_[index]; }

  std::size_t first_;
  std::vector<std::uint64_t> starts_;
  std::vector<std::atomic<std::uint64_t>> filled_;
  std::unique_ptr<Touch[]> touches_;
};

// One worker's turning of samples into touches.
class Gatherer {
 public:
  Gatherer(access::Profile& profile, const timeline::Timeline& timeline, const Gathering& gathering,
           Bins& bins)
      : gathering_(gathering),
        bins_(bins),
        rule_(profile),
        has_heap_(!profile.history().notes.heap.objects.empty()),
        finder_(timeline, gathering.line_size),
        flags_(rule_) {
    if (gathering.sites != nullptr) {
      sites_.emplace(*gathering.sites);
    }
  }

  void add(query::KeyReader& reader, access::Batch batch) {
    for (const access::Access& access : batch) {
      const auto place = finder_.find(access);
      if (!place || !bins_.wants(place->line) ||
          (sites_ && !std::ranges::binary_search(gathering_.lines, place->line))) {
        continue;
      }
      // A hot line's samples come together, and its bin's counter would be contended too.
      if (!waiting_.empty() && waiting_.front().line != place->line) {
        flush();
      }
      waiting_.push_back(touch_of(reader, access, *place));
    }
    flush();
  }

  void merge(Gatherer&& /*other*/) {}

 private:
  void flush() {
    if (!waiting_.empty()) {
      bins_.add(waiting_);
      waiting_.clear();
    }
  }

  Touch touch_of(query::KeyReader& reader, const access::Access& access, const LinePlace& place) {
    const auto offset = static_cast<std::uint16_t>(place.offset);
    Touch touch{
        .line = place.line,
        .time = access.time,
        .amount = access.amount,
        .tid = access.tid,
        .weight = saturated(access.weight),
        .period = saturated(rule_.period(access)),
        .mapping = static_cast<std::uint16_t>(place.mapping),
        .tenant_first = offset,
        .tenant_last = offset,
        .offset = offset,
        .cpu = static_cast<std::uint16_t>(std::min<std::uint32_t>(access.cpu, kNoCpu)),
        .flags = rule_.saw_address(access) ? flags_.read(reader, code_, access) : kTimeOnly};
    const access::DataObject object =
        has_heap_ || sites_ ? reader.objects().find(access) : access::DataObject();
    // Each process has its own record of an object in shared memory.
    if (object.kind == access::ObjectKind::kHeap && !place.is_shared) {
      set_tenant(touch, object, access.addr);
    }
    if (sites_) {
      const SampledCode code = code_.read(reader, access);
      touch.width = code.width;
      touch.site = site_of(reader, access, place, object, code);
    }
    return touch;
  }

  void set_tenant(Touch& touch, const access::DataObject& object, std::uint64_t address) const {
    const std::uint64_t before = address - object.start;
    const std::uint64_t after = object.size - before - 1;
    touch.tenant = static_cast<std::uint32_t>(mix(mix(object.instance) + object.start) >> 32) | 1;
    touch.tenant_first -= static_cast<std::uint16_t>(std::min<std::uint64_t>(before, touch.offset));
    touch.tenant_last += static_cast<std::uint16_t>(
        std::min<std::uint64_t>(after, gathering_.line_size - 1 - touch.offset));
  }

  std::uint32_t site_of(query::KeyReader& reader, const access::Access& access,
                        const LinePlace& place, const access::DataObject& object,
                        const SampledCode& code) {
    const std::uint64_t address = access.addr - place.offset;
    return sites_->index_of({.module = code.module,
                             .place = code.place,
                             .code_hint = code.hint,
                             .pid = access.pid,
                             .to_address = address - place.line,
                             .object = object.name,
                             .field = reader.fields().find(access, object).name,
                             .object_kind = object.kind,
                             .has_extent = object.size != 0,
                             .line_in_object = object.size != 0 ? address - object.start : 0});
  }

  const Gathering& gathering_;
  Bins& bins_;
  EvidenceRule rule_;
  bool has_heap_;
  LineFinder finder_;
  FlagReader flags_;
  CodeReader code_;
  std::optional<Sites::Finder> sites_;
  std::vector<Touch> waiting_;
};

// Touches that tie differ only in what is summed, so the workers' race leaves no trace.
bool comes_before(const Touch& left, const Touch& right) {
  if (left.line != right.line) {
    return left.line < right.line;
  }
  if (left.has(kTimeOnly) != right.has(kTimeOnly)) {
    return right.has(kTimeOnly);
  }
  if (left.time != right.time) {
    return left.time < right.time;
  }
  const auto rest = [](const Touch& touch) {
    return std::tie(touch.tid, touch.cpu, touch.offset, touch.flags, touch.width, touch.mapping,
                    touch.tenant);
  };
  return rest(left) < rest(right);
}

void visit_lines(std::span<Touch> touches, unsigned worker, const OnLine& on_line) {
  std::ranges::sort(
      touches, [](const Touch& left, const Touch& right) { return comes_before(left, right); });
  while (!touches.empty()) {
    const auto end = std::ranges::find_if(
        touches, [line = touches.front().line](const Touch& touch) { return touch.line != line; });
    const auto time_only = std::partition_point(
        touches.begin(), end, [](const Touch& touch) { return !touch.has(kTimeOnly); });
    if (time_only != touches.begin()) {
      on_line(worker,
              {{touches.begin(), end}, static_cast<std::size_t>(time_only - touches.begin())});
    }
    touches = {end, touches.end()};
  }
}

struct Walk {
  query::Query& query;
  Gathering gathering;
  OnLine on_line;
  std::function<void()> then;
  std::optional<Bins> bins;
};

void visit_bins(Walk& walk) {
  const query::Analysis& analysis = walk.query.analysis();
  parallel_for(walk.bins->count(), analysis.workers(), [&](unsigned worker, std::size_t index) {
    const auto touches = walk.bins->at(index);
    if (!touches) {
      throw Error(analysis.profile().recording().name() + " changed while it was being read",
                  "try again when its recorder has finished");
    }
    visit_lines(*touches, worker, walk.on_line);
  });
  walk.bins.reset();
  if (walk.gathering.sites != nullptr) {
    walk.gathering.sites->clear();
  }
}

void gather_from(const std::shared_ptr<Walk>& walk, std::size_t first) {
  const auto& sizes = walk->gathering.bin_sizes;
  const std::uint64_t total = std::accumulate(sizes.begin(), sizes.end(), std::uint64_t{0});
  const std::uint64_t room = std::max(walk->gathering.touches_in_memory, total / kMostShares);
  std::uint64_t touches = 0;
  std::size_t end = first;
  while (end < sizes.size() && (touches == 0 || sizes[end] == 0 || touches + sizes[end] <= room)) {
    touches += sizes[end++];
  }
  if (touches == 0) {
    walk->then();
    return;
  }
  walk->bins.emplace(sizes, first, end);
  access::Profile& profile = walk->query.analysis().profile();
  walk->query.collect(
      {query::Needs::kHistory, true},
      [walk, &profile] {
        return Gatherer(profile, profile.timeline(), walk->gathering, *walk->bins);
      },
      [walk, end](const Gatherer& /*merged*/) {
        visit_bins(*walk);
        gather_from(walk, end);
      });
}

}  // namespace

void for_each_line(query::Query& query, Gathering gathering, OnLine on_line,
                   std::function<void()> then) {
  gather_from(std::make_shared<Walk>(
                  Walk{query, std::move(gathering), std::move(on_line), std::move(then)}),
              0);
}

}  // namespace memprof::c2c
