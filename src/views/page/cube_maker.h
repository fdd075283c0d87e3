#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "memprof/table/cube.h"
#include "memprof/views/view.h"
#include "page/cube_cells.h"
#include "page/listed_values.h"
#include "stacks/call_tree.h"

namespace memprof::views {

// Makes the parts of a page that follow its filter, from one grouping by object, field, function,
// level and callers. Their size is bounded.
class CubeMaker {
 public:
  // An event of the cube: an event table, or 0 in a file with a wait.
  struct Event {
    std::uint32_t table = 0;
    std::string name;
  };

  struct Made {
    table::Cube cube;
    std::vector<table::FlameGraph> flame_graphs;  // for each of the cube's events
  };

  // It joins the query's next pass, and must outlive that.
  CubeMaker(Query& query, const query::ShownEvents& events, bool with_callers);
  CubeMaker(const CubeMaker&) = delete;

  // The rest is for after that pass.

  CubePlaces places_of(const table::Cell& object, const table::Cell& field,
                       const table::Cell& function) const;
  // The cells of `listings` have places from places_of(). They are cut to fit with the others.
  Made make(std::span<const Event> events, std::span<table::SourceListing> listings) const;

 private:
  struct EventCells {
    CubeCells by_level;
    CubeCells by_node;  // of the tree
    table::CubeSums total;
  };

  std::uint32_t event_of(const Grouped& grouped, std::uint32_t row) const;
  table::CubeSums sums_of(const Grouped& grouped, std::uint32_t row) const;
  std::uint64_t weight_of(const table::CubeSums& sums, std::uint32_t event) const;
  std::vector<access::NameId> rank_values(const Grouped& grouped, std::size_t key,
                                          std::span<const std::uint32_t> name_ranks) const;
  void take(const Grouped& grouped);
  table::FlameGraph flame_graph(const EventCells& event, std::uint32_t last_place,
                                std::size_t graphs) const;

  Analysis& analysis_;
  bool has_wait_;
  std::vector<access::EventTraits> tables_;
  StackPool pool_;
  std::optional<CallTree> tree_;
  std::vector<ListedValues> values_;  // of the cube's keys, and then the levels
  std::vector<EventCells> events_;
};

}  // namespace memprof::views
