#include <algorithm>
#include <map>
#include <numeric>
#include <optional>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "caches.h"
#include "memprof/base/text.h"
#include "memprof/types/declaration.h"
#include "rules/rules.h"
#include "visits.h"

// Which members are hot is a choice. They are ranked by the wait of the visits that use them, and
// each number of the first ones is tried, by laying the struct out that way and going over the
// visits again. The layout that saves most is the advice.
namespace memprof::advice {
namespace {

using Members = std::vector<std::size_t>;

constexpr std::size_t kMostHotMembers = 24;
constexpr std::size_t kMostNamed = 4;
// A prefetcher fetches a scan's lines in pairs.
constexpr double kLinesFetchedTogether = 2;
// Splitting is more work than reordering, so it must gain this much more.
constexpr double kSplitOverReorder = 1.3;
constexpr double kLeastOverMostOfSplit = 0.25;
// Other data, or the core's other thread, may take the rest of L2.
constexpr double kLeastShareOfOwnCache = 0.5;
constexpr std::uint64_t kFewestElements = 64;
constexpr double kMostBytesUsedOfLine = 24;
// A byte is one of those used together if this share of a function's visits use it.
constexpr double kUsualByte = 0.25;

double real(std::uint64_t number) { return static_cast<double>(number); }

// "x", "x and vx", "a, b, c and 4 more fields".
std::string listed(const types::Type& type, Members members) {
  std::ranges::sort(members);
  std::vector<std::string> names;
  for (const std::size_t index : members) {
    const types::Member& member = type.members[index];
    names.push_back(member.name.empty() ? member.type->name : member.name);
  }
  if (names.size() > kMostNamed) {
    names.resize(kMostNamed - 1);
    names.push_back(counted(members.size() - names.size(), "more field"));
  }
  const std::string last = std::exchange(names.back(), {});
  names.pop_back();
  return fmt::format("{}{}{}", fmt::join(names, ", "), names.empty() ? "" : " and ", last);
}

class StructAdviser {
 public:
  StructAdviser(const Inquiry& inquiry, const StructVisits& found)
      : type_(*found.type),
        found_(found),
        caches_(inquiry.query.profile()),
        line_size_(perfdata::cache_line_size(inquiry.query.profile().recording().features())) {
    for (const WaitSite* const site : found.group.sites) {
      if (site->fetched.stride == 0) {
        wait_.add(site->wait);
      }
    }
    std::vector<double> heat(type_.members.size());
    for (const Visit& visit : found.visits) {
      std::vector<Piece>& pieces = pieces_of_visits_.emplace_back();
      for (std::size_t index = 0; index < type_.members.size(); ++index) {
        const std::size_t before = pieces.size();
        add_pieces(visit, index, pieces);
        heat[index] += pieces.size() != before ? visit.wait_ns : 0;
      }
    }
    for (std::size_t index = 0; index < heat.size(); ++index) {
      if (heat[index] > 0) {
        hottest_.push_back(index);
      }
    }
    std::ranges::stable_sort(hottest_, std::greater(), [&](auto index) { return heat[index]; });
    hottest_.resize(std::min(hottest_.size(), kMostHotMembers));
  }

  std::optional<Finding> best_finding() const {
    std::optional<Finding> best;
    double best_score = 0;
    const auto consider = [&](std::optional<Finding> finding, double handicap) {
      if (finding && real(finding->gain.middle_ns()) / handicap > best_score) {
        best_score = real(finding->gain.middle_ns()) / handicap;
        best = std::move(finding);
      }
    };
    for (std::size_t count = 1; count <= hottest_.size(); ++count) {
      const Members hot(hottest_.begin(), hottest_.begin() + static_cast<std::ptrdiff_t>(count));
      consider(try_reorder(hot), 1);
      consider(try_split(hot), kSplitOverReorder);
    }
    return best;
  }

 private:
  // The wait that an edit should remove, less any that it adds.
  struct Saving {
    double low_ns = 0;
    double high_ns = 0;

    // The visit's cost falls by a share between `least` and `most`, and its wait by between `low`
    // and `high` times that.
    void add(const Visit& visit, double least, double most, double low, double high) {
      low_ns += visit.wait_ns * least * (least > 0 ? low : high);
      high_ns += visit.wait_ns * most * (most > 0 ? high : low);
    }
    void add(const Visit& visit, double share, double low, double high) {
      add(visit, share, share, low, high);
    }
  };

  // Bytes of one member that a visit uses, counted from that member's start.
  struct Piece {
    std::size_t member;
    AddressRange bytes;
  };

  void add_pieces(const Visit& visit, std::size_t index, std::vector<Piece>& pieces) const {
    const types::Member& member = type_.members[index];
    for (const AddressRange& range : visit.bytes) {
      const std::uint64_t start = std::max(range.start, member.offset);
      const std::uint64_t end = std::min(range.end, member.end());
      if (start < end) {
        pieces.push_back({index, {start - member.offset, end - member.offset}});
      }
    }
  }

  double lines_now(const Visit& visit) const {
    return lines_of(visit.bytes, visit.start, line_size_);
  }

  // The lines that a visit would take of a struct that is laid out as `layout` says.
  double lines_in(const types::Declaration& layout, std::size_t index) const {
    std::vector<AddressRange> moved;
    for (const Piece& piece : pieces_of_visits_[index]) {
      if (const auto offset = layout.offsets[piece.member]) {
        moved.push_back({*offset + piece.bytes.start, *offset + piece.bytes.end});
      }
    }
    return lines_of(moved, moved_start(found_.visits[index], layout.size), line_size_);
  }

  // Where the struct of a visit would start, if it had another size.
  std::uint64_t moved_start(const Visit& visit, std::uint64_t size) const {
    const access::DataObject& object = visit.site->object;
    return is_in_array(*visit.site)
               ? object.start + (visit.start - object.start) / type_.size * size
               : visit.start;
  }

  bool is_in_array(const WaitSite& site) const {
    const bool is_pool =
        site.object.site != nullptr && site.object.site->pool != access::Site::Pool::kNone;
    // Where the object is not known, as in Go's heap, a scan shows that it is an array.
    return site.object.size != 0 ? !is_pool && site.object.size / type_.size >= kFewestElements
                                 : (site.scans_records() || site.addresses.move_one_way()) &&
                                       !site.fetched.feeds_itself();
  }

  double scanned_bytes(double lines, std::uint64_t size) const {
    return lines == 0
               ? 0
               : std::min(real(size), std::max(lines, kLinesFetchedTogether) * real(line_size_));
  }

  // Misses on one struct overlap, unless the address of one comes from another. So to halve them
  // saves much less than half. It lets more visits be in flight, which is no help if each needs the
  // last.
  void add_fewer_lines(Saving& saving, const Visit& visit, double before, double after) const {
    const bool is_chase = visit.site->fetched.pattern == access::Pattern::kChase;
    const double low = visit.is_dependent ? 0.35 : is_chase ? 0 : 0.2;
    const double high = visit.is_dependent ? 1 : is_chase ? 0.5 : 0.95;
    const double share = 1 - after / before;
    saving.add(visit, share, low, high);
    // The lines that remain may fit the caches better.
    if (const double line_bytes = real(count_of(*visit.site) * line_size_);
        share > 0 && line_bytes > 0) {
      const double room = caches_.room_in_last_level(wait_, before * line_bytes);
      const double now = caches_.cost_of_random_access(before * line_bytes, room);
      const double cheaper =
          now > 0 ? 1 - caches_.cost_of_random_access(after * line_bytes, room) / now : 0;
      saving.add(visit, (1 - share * high) * cheaper, 0, 1);
    }
  }

  // How many such structs there are, or zero.
  std::uint64_t count_of(const WaitSite& site) const {
    const access::Site* const allocator = site.object.site;
    return is_in_array(site)                           ? site.object.size / type_.size
           : allocator != nullptr && allocator->counts ? allocator->counts->live_objects
                                                       : 0;
  }

  std::optional<Finding> try_reorder(const Members& hot) const {
    const auto layout = hot.size() > 1 ? types::reordered(type_, hot, line_size_) : std::nullopt;
    if (!layout) {
      return std::nullopt;
    }
    Saving saving;
    double lines_before = 0;
    double lines_after = 0;
    double weight = 0;
    for (std::size_t index = 0; index < found_.visits.size(); ++index) {
      const Visit& visit = found_.visits[index];
      const double before = lines_now(visit);
      const double after = lines_in(*layout, index);
      if (visit.is_scan) {
        saving.add(visit,
                   1 - scanned_bytes(after, layout->size) / scanned_bytes(before, type_.size), 0.3,
                   1);
      } else {
        add_fewer_lines(saving, visit, before, after);
      }
      lines_before += visit.wait_ns * before;
      lines_after += visit.wait_ns * after;
      weight += visit.wait_ns;
    }
    Finding finding = finding_with(found_.group.finding(Kind::kReorder), saving);
    finding.summary =
        fmt::format("Putting {} side by side in {}", listed(type_, hot), layout->name);
    finding.evidence = fmt::format(
        "The fields {} are used together, but lie apart in the {} of {}. A visit takes {:.1f} "
        "lines on average, and could take {:.1f}.",
        listed(type_, hot), counted(type_.size, "byte"), type_.name, lines_before / weight,
        lines_after / weight);
    finding.edit = fmt::format("Declare {} in this order, which takes {}.{}", layout->name,
                               counted(layout->size, "byte"), cautions_of(*layout));
    finding.code = layout->text;
    return finding;
  }

  // Of the visits, by their wait.
  double share_that_uses(const types::Declaration& part) const {
    double all = 0;
    double using_it = 0;
    for (std::size_t index = 0; index < found_.visits.size(); ++index) {
      all += found_.visits[index].wait_ns;
      using_it += lines_in(part, index) != 0 ? found_.visits[index].wait_ns : 0;
    }
    return all > 0 ? using_it / all : 0;
  }

  // Of the cost of a visit that is no scan's. A smaller array also fits the caches better.
  double saved_by_split(const types::SplitDeclarations& parts, std::size_t index, double cold_share,
                        double share_of_own) const {
    const Visit& visit = found_.visits[index];
    const double elements = real(visit.site->object.size) / real(type_.size);
    const auto bytes = [&](double lines, std::uint64_t size) {
      return elements * std::min(real(size), lines * real(line_size_));
    };
    const double before = lines_now(visit);
    const double room = caches_.room_in_last_level(wait_, bytes(before, type_.size));
    const auto cost = [&](double lines, double all_bytes) {
      return lines == 0 ? 0 : lines * caches_.cost_of_random_access(all_bytes, room, share_of_own);
    };
    // The two parts share the caches, where the cold one takes room as often as it is used.
    const double hot_lines = lines_in(parts.hot, index);
    const double cold_lines = lines_in(parts.cold, index);
    const double hot_part = bytes(std::max(hot_lines, 1.0), parts.hot.size);
    const double cold_part = bytes(std::max(cold_lines, 1.0), parts.cold.size);
    const double after = cost(hot_lines, hot_part + std::min(cold_part, cold_share * hot_part)) +
                         cost(cold_lines, hot_part + cold_part);
    const double now = cost(before, bytes(before, type_.size));
    return now > 0 ? 1 - after / now : 0;
  }

  std::optional<Finding> try_split(const Members& hot) const {
    SiteGroup arrays;
    for (const WaitSite* const site : found_.group.sites) {
      if (is_in_array(*site)) {
        arrays.sites.push_back(site);
        arrays.miss_ns += site->miss_ns();
      }
    }
    const auto parts = !arrays.sites.empty() ? types::split(type_, hot) : std::nullopt;
    if (!parts) {
      return std::nullopt;
    }
    const double cold_share = share_that_uses(parts->cold);
    Saving saving;
    for (std::size_t index = 0; index < found_.visits.size(); ++index) {
      const Visit& visit = found_.visits[index];
      const double before = lines_now(visit);
      const auto lines = [&](const types::Declaration& part) { return lines_in(part, index); };
      if (!is_in_array(*visit.site)) {
        continue;
      }
      if (visit.is_scan) {
        const double after = scanned_bytes(lines(parts->hot), parts->hot.size) +
                             scanned_bytes(lines(parts->cold), parts->cold.size);
        saving.add(visit, 1 - after / scanned_bytes(before, type_.size), 0.8, 1.1);
      } else {
        const auto saved = [&](double share_of_own) {
          return saved_by_split(*parts, index, cold_share, share_of_own);
        };
        const double with_all = saved(1);
        saving.add(visit, std::min(with_all, saved(kLeastShareOfOwnCache)), with_all, 0.55, 1.1);
      }
    }
    // The visits that need both parts could lose nearly as much as the others gain.
    if (saving.low_ns <= std::max(kLeastOverMostOfSplit * saving.high_ns, 0.0)) {
      return std::nullopt;
    }
    Finding finding = finding_with(arrays.finding(Kind::kSplit), saving);
    const std::uint64_t hot_bytes = std::accumulate(
        hot.begin(), hot.end(), std::uint64_t{0},
        [&](std::uint64_t sum, std::size_t index) { return sum + type_.members[index].size; });
    finding.summary =
        fmt::format("Splitting {} from the rest of {}", listed(type_, hot), parts->hot.name);
    finding.evidence = fmt::format(
        "The code that waits uses {}: {} of the {} of {}. The rest comes along with each line, and "
        "takes room in the caches.",
        listed(type_, hot), hot_bytes, counted(type_.size, "byte"), type_.name);
    finding.edit = fmt::format(
        "Keep {} in {}, which then takes {}. Move the rest to a second array with the same "
        "indexes, of {} ({}).{}",
        hot.size() == 1 ? "only that" : "only those", parts->hot.name,
        counted(parts->hot.size, "byte"), parts->cold.name, counted(parts->cold.size, "byte"),
        cautions_of(parts->hot));
    finding.code = parts->text();
    return finding;
  }

  static std::string cautions_of(const types::Declaration& layout) {
    return fmt::format("{}{}", layout.cautions.empty() ? "" : " ", fmt::join(layout.cautions, " "));
  }

  static Finding finding_with(Finding finding, const Saving& saving) {
    const double wait = real(finding.wait_ns);
    finding.gain = part_of(finding.wait_ns, std::min(saving.low_ns, saving.high_ns) / wait,
                           saving.high_ns / wait);
    return finding;
  }

  const types::Type& type_;
  const StructVisits& found_;
  Caches caches_;
  std::uint64_t line_size_;
  access::WaitSum wait_;  // of the sites that do not scan
  std::vector<std::vector<Piece>> pieces_of_visits_;
  Members hottest_;
};

void add_used_together(const StructVisits& found, std::vector<UsedTogether>& out) {
  struct Sums {
    const WaitSite* top;
    double wait_ns;
    std::vector<double> by_byte;
  };
  std::map<std::string, Sums> by_function;
  for (const Visit& visit : found.visits) {
    Sums& sums = by_function.try_emplace(visit.site->code.function, Sums{visit.site}).first->second;
    sums.by_byte.resize(found.type->size);
    sums.wait_ns += visit.wait_ns;
    for (const AddressRange& range : visit.bytes) {
      for (std::uint64_t byte = range.start; byte < range.end; ++byte) {
        sums.by_byte[byte] += visit.wait_ns;
      }
    }
  }
  for (const auto& [function, sums] : by_function) {
    UsedTogether& used =
        out.emplace_back(UsedTogether{found.type->shape, sums.top->code.place_phrase(),
                                      static_cast<std::uint64_t>(sums.wait_ns)});
    for (const double wait_ns : sums.by_byte) {
      used.bytes.push_back(wait_ns >= kUsualByte * sums.wait_ns);
    }
  }
}

// A scan that takes the same few bytes of each element, whose declaration we cannot rewrite, or
// which is in no array to split.
bool scans_sparsely(const WaitSite& site) {
  const bool can_split = site.record() != nullptr &&
                         !types::obstacle_to_rewriting(*site.record()) && !site.scans_nodes();
  const access::FetchSummary& fetched = site.fetched;
  return !can_split && fetched.stride != 0 && fetched.used_bytes != 0 &&
         fetched.used_bytes <= kMostBytesUsedOfLine && !fetched.feeds_itself() &&
         !site.code.is_runtime && (site.scans_structs() || !site.walks_several_columns());
}

Finding copy_finding(const SiteGroup& group) {
  const WaitSite& site = group.top();
  Finding finding = group.finding(Kind::kSplit);
  const double saved = 1 - site.fetched.used_bytes / 64;
  finding.gain = part_of(group.miss_ns, 0.8 * saved, 1.1 * saved);
  finding.summary = fmt::format("A dense array of what is read {}", site.code.place_phrase());
  finding.evidence =
      fmt::format("The loop steps by {}, and uses {:.0f} of the 64 bytes of each line.",
                  counted(site.step_in_source(), "byte"), site.fetched.used_bytes);
  finding.edit = "Keep the values that it uses in an array of their own.";
  if (const auto obstacle =
          site.record() != nullptr ? types::obstacle_to_rewriting(*site.record()) : std::nullopt) {
    finding.edit += fmt::format(" Leave the declaration of {} alone, since it {}.",
                                site.record()->name, types::obstacle_text(*obstacle));
  } else if (site.field.field == nullptr) {
    finding.edit += " If they are fields of a struct, build with -g to have its two parts printed.";
  }
  return finding;
}

}  // namespace

void advise_on_structs(Inquiry& inquiry) {
  find_visits(inquiry, [&inquiry](const StructVisits& found) {
    add_used_together(found, inquiry.used_together);
    if (inquiry.may_matter(found.group.miss_ns) && !types::obstacle_to_rewriting(*found.type)) {
      if (auto finding = StructAdviser(inquiry, found).best_finding()) {
        inquiry.findings.push_back(std::move(*finding));
      }
    }
  });
  for (const SiteGroup& group : group_faults(inquiry.survey, scans_sparsely, &WaitSite::data_key)) {
    inquiry.findings.push_back(copy_finding(group));
  }
}

}  // namespace memprof::advice
