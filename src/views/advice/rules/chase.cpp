#include <algorithm>
#include <array>
#include <functional>
#include <set>

#include <fmt/format.h>

#include "memprof/base/ratio.h"
#include "memprof/base/text.h"
#include "rules/rules.h"
#include "site_group.h"

namespace memprof::advice {
namespace {

using symbols::Language;

constexpr std::uint64_t kLargestNode = 512;
constexpr std::size_t kFewestLinksOfTrie = 16;
constexpr double kSelfFedOfList = 0.7;
// To pack a list takes one walk of it.
constexpr double kWalksToRepayPacking = 2;

enum class Shape : std::uint8_t { kList, kMap, kTree, kHashChain, kSortedArray, kIndirection };

// How many of its members, or of their elements, point to its own type.
std::size_t links_of(const types::Type& node) {
  const std::string_view name = std::string_view(node.name).substr(node.name.rfind(':') + 1);
  std::size_t links = 0;
  for (const types::Member& member : node.members) {
    const std::string& spelling = member.spelling;
    const bool names_it = spelling.find(name) != std::string::npos ||
                          (!node.alias.empty() && spelling.find(node.alias) != std::string::npos);
    // A list's link backwards, and a tree's to its parent, lead to no further node.
    const std::string role = to_lower(member.name);
    const bool leads_back =
        std::ranges::any_of(std::array{"prev", "back", "parent"},
                            [&](auto word) { return role.find(word) != std::string::npos; });
    if (names_it && !leads_back) {
      links += member.type->kind == types::TypeKind::kArray
                   ? std::max<std::size_t>(member.size / sizeof(void*), 2)
                   : 1;
    }
  }
  return links;
}

bool holds_pointer(const types::Type& type) {
  return type.kind == types::TypeKind::kPointer ||
         (type.element != nullptr && holds_pointer(*type.element)) ||
         std::ranges::any_of(
             type.members, [](const types::Member& member) { return holds_pointer(*member.type); });
}

// Objects that are allocated one by one and hold no pointer can reach each other only by a look-up.
bool goes_through_table(const WaitSite& site) {
  return site.record() != nullptr && site.record()->size == site.object.size &&
         !holds_pointer(*site.record());
}

// Of a node that has its link and its data on different lines, only the link feeds itself.
double self_fed_of(const SiteGroup& group) {
  constexpr std::uint64_t kWaitPerLeastSite = 10;
  if (goes_through_table(group.top())) {
    return 0;
  }
  double most = 0;
  for (const WaitSite* const site : group.sites) {
    if (site == &group.top() || site->miss_ns() >= group.miss_ns / kWaitPerLeastSite) {
      most = std::max(most, site->fetched.self_fed);
    }
  }
  return most;
}

// Its links may be indexes, which the type does not show.
bool is_steered_by_indexes(const WaitSite& site) {
  return site.fetched.is_steered && site.is_in_large_object() &&
         (site.record() == nullptr || links_of(*site.record()) == 0);
}

Shape shape_of(const SiteGroup& group) {
  const WaitSite& site = group.top();
  if (site.fetched.is_binary_search) {
    return Shape::kSortedArray;
  }
  const std::string names =
      site.object_name + (site.record() != nullptr ? site.record()->name : "");
  const auto has = [&](std::string_view word) { return names.find(word) != std::string::npos; };
  if (has("_Hash_node") || has("__hash_node")) {
    return Shape::kHashChain;
  }
  const std::size_t links = site.record() != nullptr ? links_of(*site.record()) : 0;
  // A trie's node takes several lines, so to put it beside its child saves no miss.
  if (has("_Rb_tree_node") || has("__tree_node") || links >= kFewestLinksOfTrie) {
    return Shape::kMap;
  }
  if (links > 1 || is_steered_by_indexes(site)) {
    return Shape::kTree;
  }
  // A chain that ends after a node or two hangs from a table.
  if (self_fed_of(group) >= kSelfFedOfList || site.fetched.pattern == access::Pattern::kUnknown) {
    return Shape::kList;
  }
  return links == 1 ? Shape::kHashChain : Shape::kIndirection;
}

std::string_view array_in(Language language) {
  switch (language) {
    case Language::kCxx:
      return "a std::vector";
    case Language::kRust:
      return "a Vec";
    case Language::kGo:
      return "a slice";
    default:
      return "one array";
  }
}

std::string_view flat_map_in(Language language) {
  switch (language) {
    case Language::kCxx:
      return "boost::unordered_flat_map or absl::flat_hash_map";
    case Language::kRust:
      return "HashMap";
    case Language::kGo:
      return "a map of values";
    default:
      return "a hash table with open addressing";
  }
}

// A look-up still misses on the node that it finds, unless it missed on the way there too, as on a
// table's slot: the node then takes the place of that miss.
double share_saved_by_flattening(const Survey& survey, const SiteGroup& group, Shape shape) {
  const WaitSite& top = group.top();
  std::set<const perfdata::BurstLines*> bursts;
  for (const access::Fetch& fetch : top.fetches) {
    bursts.insert(fetch.burst);
  }
  const auto runs_with_it = [&](const WaitSite& site) {
    const auto together = std::ranges::count_if(
        site.fetches, [&](const access::Fetch& fetch) { return bursts.contains(fetch.burst); });
    return site.code.function == top.code.function || 2 * together > std::ssize(site.fetches);
  };
  std::uint64_t on_the_way = 0;
  for (const WaitSite& site : survey.sites) {
    const bool is_before = site.object_name != top.object_name &&
                           site.fetched.pattern != access::Pattern::kSequential &&
                           runs_with_it(site);
    on_the_way += is_before ? site.miss_ns() : 0;
  }
  // A struct with no link to its own kind leads to the next only by way of another look-up.
  const bool has_no_links = shape == Shape::kIndirection && top.record() != nullptr;
  return std::min((has_no_links ? 0 : self_fed_of(group)) + ratio_of(on_the_way, group.miss_ns),
                  1.0);
}

void describe_edit(Finding& finding, Shape shape, const WaitSite& site, double flattened) {
  const Language language = site.code.language;
  const auto set = [&](double low, double high, std::string_view doing, std::string edit) {
    finding.gain = part_of(finding.wait_ns, low, high);
    finding.summary = fmt::format("{} {}", doing, site.code.place_phrase());
    finding.edit = std::move(edit) + " A prefetch will not help.";
  };
  switch (shape) {
    case Shape::kList:
      return set(0.7, 1, "Packing the nodes that are walked",
                 site.record() == nullptr && site.is_in_large_object()
                     ? "Renumber the entries in the order in which they are visited."
                     : fmt::format(
                           "Keep the nodes by value in {}, in the order in which they are visited.",
                           array_in(language)));
    case Shape::kMap:
      return set(
          0.55, 1, "Flattening the tree that is searched",
          fmt::format("If the keys' order is not needed, use {}. If it is, use a B-tree, "
                      "which has many keys in each node, or a sorted array if it seldom changes.",
                      flat_map_in(language)));
    case Shape::kTree:
      return set(
          0.35, 0.95, "Packing the tree that is walked",
          fmt::format("Keep the nodes in {}, each next to its first child, with only the "
                      "fields that a walk reads. If it is searched as it grows, build it in that "
                      "form from the start. If the tree only maps keys to values, use {}.",
                      array_in(language), flat_map_in(language)));
    case Shape::kHashChain:
      return set(
          flattened - 0.25, flattened + 0.3, "Flattening the table that is searched",
          fmt::format("Keep the entries in the table itself: use {}.", flat_map_in(language)));
    case Shape::kSortedArray:
      return set(0.45, 1, "Narrowing the binary search",
                 "Narrow the range first, with a table of where each part of the keys' range "
                 "starts. Or store the keys in the order of a B-tree.");
    case Shape::kIndirection:
      return set(flattened - 0.3, std::min(flattened + 0.25, 2.5 * flattened),
                 "Removing the indirection",
                 "Copy the field that is needed to beside the pointer or index that leads here, or "
                 "keep this data there by value.");
  }
}

// Packing a list also serves the code that builds, sorts and frees it.
std::uint64_t misses_on_nodes_ns(const Survey& survey, const SiteGroup& group) {
  std::uint64_t sum = 0;
  for (const WaitSite& site : survey.sites) {
    sum += site.object_name == group.top().object_name ? site.miss_ns() : 0;
  }
  return group.top().object.size != 0 && group.top().object.size <= kLargestNode ? sum
                                                                                 : group.miss_ns;
}

// A function that walks a list once, as to copy it, leaves nothing to repay packing it. To build
// the list may have taken one more visit to each node. `wait_ns` is for all of them.
bool is_seldom_walked(const Inquiry& inquiry, const SiteGroup& group, std::uint64_t wait_ns) {
  const WaitSite& site = group.top();
  const auto times = inquiry.query.profile().level_times();
  const access::Site* const allocator = site.object.site;
  const std::uint64_t line_ns = site.miss_ns() - site.wait_for({access::Cause::kTlb});
  if (!times || allocator == nullptr || !allocator->counts ||
      allocator->counts->live_objects == 0 || line_ns == 0) {
    return false;
  }
  std::uint64_t cycles = 0;
  std::uint64_t timed = 0;
  for (const access::Fetch& fetch : site.fetches) {
    cycles += fetch.use->cycles;
    timed += fetch.use->cycles != 0 ? 1U : 0U;
  }
  const double visit_ns = 1000 * ratio_of(cycles, timed * times->ticks_per_microsecond) *
                          ratio_of(site.miss_ns(), line_ns);
  std::uint64_t in_function_ns = 0;
  for (const WaitSite* const other : group.sites) {
    in_function_ns += other->code.function == site.code.function ? other->miss_ns() : 0;
  }
  const std::uint64_t nodes = allocator->counts->live_objects;
  return ratio_of(in_function_ns, nodes) < kWalksToRepayPacking * visit_ns &&
         ratio_of(wait_ns, nodes) < (kWalksToRepayPacking + 1) * visit_ns;
}

std::string evidence_of(const WaitSite& site, Shape shape) {
  return shape == Shape::kSortedArray
             ? "Each step of a binary search has to wait for the miss of the step before it."
         : site.fetched.pattern == access::Pattern::kUnknown
             ? "The time goes to following links from node to node, so no two misses can overlap."
             : "Each address comes from a line that has just missed, so no two misses can overlap.";
}

// Without bursts, only the type can show a chase: small objects with links to their own kind.
bool looks_linked(const WaitSite& site) {
  const bool is_array = site.object.size > kLargestNode;
  return site.record() != nullptr && links_of(*site.record()) != 0 && !is_array &&
         !site.addresses.move_one_way();
}

// An entry of such a table has no one successor to be put beside.
bool is_steered_table(const WaitSite& site) {
  return is_steered_by_indexes(site) && !site.fetched.is_binary_search &&
         (site.record() == nullptr || site.indexes_member());
}

void explain_steered_tables(Inquiry& inquiry) {
  for (const SiteGroup& group :
       group_faults(inquiry.survey, is_steered_table, std::mem_fn(&WaitSite::object_name))) {
    if (inquiry.may_matter(group.miss_ns)) {
      inquiry.gaps.push_back(fmt::format(
          "Each look-up {} needs the last one and something else, such as the input, so no order "
          "of the entries helps. Make {} smaller, or work on several inputs at once.",
          group.top().code.place_phrase(), group.top().object_name));
    }
  }
}

}  // namespace

void advise_chase(Inquiry& inquiry) {
  const auto is_chase = [&](const WaitSite& site) {
    // The runtime's own data, such as malloc's lists, is not the user's to change.
    if (site.code.is_runtime && site.object.kind != access::ObjectKind::kHeap) {
      return false;
    }
    const access::FetchSummary& fetched = site.fetched;
    if (!inquiry.survey.sees_order) {
      return looks_linked(site) && inquiry.surely_misses(site);
    }
    // No layout helps where the address is a hash of what was loaded.
    return fetched.pattern == access::Pattern::kChase && !fetched.is_hashed &&
           !site.looks_up_array() && !is_steered_table(site);
  };
  explain_steered_tables(inquiry);
  const auto structure_of = [](const WaitSite& site) {
    return site.object.size != 0 ? site.object_name : site.code.function;
  };
  for (const SiteGroup& group : group_faults(inquiry.survey, is_chase, structure_of)) {
    const WaitSite& site = group.top();
    const Shape shape = shape_of(group);
    Finding finding = group.finding(Kind::kChase);
    if (shape == Shape::kList) {
      finding.wait_ns = misses_on_nodes_ns(inquiry.survey, group);
      if (is_seldom_walked(inquiry, group, finding.wait_ns)) {
        if (inquiry.may_matter(finding.wait_ns)) {
          inquiry.gaps.push_back(fmt::format(
              "The list {} is walked too seldom to repay packing it. It helps only to build it in "
              "the order of the walk.",
              site.code.place_phrase()));
        }
        continue;
      }
    }
    finding.evidence = evidence_of(site, shape);
    describe_edit(finding, shape, site, share_saved_by_flattening(inquiry.survey, group, shape));
    inquiry.findings.push_back(std::move(finding));
  }
}

}  // namespace memprof::advice
