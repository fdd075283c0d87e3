#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "memprof/table/cube.h"
#include "memprof/table/table.h"

// A whole report with pictures, for a medium that can show them.
namespace memprof::table {

// How many samples fell in each cell of a picture, and what they cost: their wait or their latency.
struct CellSums {
  std::vector<std::uint64_t> samples;  // or the events that they stand for, if the picture says so
  std::vector<std::uint64_t> weights;  // empty if there is no such cost
};

struct Histogram {
  struct Series {
    Cell name;
    CellSums bins;
  };

  std::string unit;
  // Bin N holds the latencies from bounds[N] up to but not including bounds[N + 1].
  std::vector<std::uint64_t> bounds;
  std::vector<Series> series;  // fastest first
  bool counts_events = false;
};

// Addresses over time, in a band for each object.
struct HeatMap {
  struct Band {
    Cell object;
    Share sample_share;
    Share weight_share;  // if the cells have weights
    // A row is this many bytes, or with zero any number.
    std::uint64_t row_bytes = 0;
    std::vector<std::uint64_t> row_starts;  // ascending; rows with no sample are left out
    CellSums cells;                         // row by row
  };

  std::string measure;  // what the weights are: "wait" or "latency"
  std::string unit;
  std::uint64_t column_ns = 0;
  std::size_t columns = 0;
  std::vector<Band> bands;
  bool counts_events = false;
};

struct Figure {
  std::string title;
  std::string caption;  // how to read the picture, or why there is none
  std::variant<std::monostate, Histogram, HeatMap, FlameGraph> picture;
};

struct Section {
  std::string name;  // a word or two, for a list of contents
  std::string title;
  std::vector<std::string> header;
  std::vector<std::variant<Table, Figure, SourceListing>> blocks;
  std::vector<std::string> notes;
  // All its numbers are sums of the cube's cells. Any other section is hidden under a filter.
  bool follows_filter = false;
};

struct Page {
  std::string title;
  std::string verdict;  // may be empty
  std::vector<std::string> header;
  std::vector<std::string> warnings;
  std::vector<Section> sections;
  std::vector<std::string> notes;  // how to read the tables
  Cube cube;
  // Those that it has text from, to tell whoever made it. The page itself has no such path.
  std::vector<std::string> source_files;
};

}  // namespace memprof::table
