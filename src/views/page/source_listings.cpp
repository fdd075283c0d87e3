#include "page/source_listings.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <string_view>
#include <system_error>

#include <fmt/format.h>

#include "memprof/base/invariant.h"
#include "memprof/base/ratio.h"
#include "memprof/base/text.h"
#include "tables/wait_table.h"

namespace memprof::views {
namespace {

constexpr std::uint64_t kFunctionsWithSource = 8;
constexpr double kLeastShareWithSource = 0.01;

constexpr std::string_view kSourceEndings =
    ".c .h .cc .hh .cpp .hpp .cxx .hxx .c++ .h++ .cppm .ixx .inc .inl .ipp .tcc .tpp .def .s .asm "
    ".cu .cuh .m .mm .rs .go .zig .d .swift .nim .adb .ads .f .for .f90 .f95 .f03 .f08 .pas .ml "
    ".hs .y .yy .l .ll .pyx .ispc";

// Debug info may name any file, such as a private key, and a link with a harmless name may lead to
// one. So the name that counts is the one at the end of the links. Empty if it is refused.
std::string file_to_copy(const std::string& path) {
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(path, error);
  const bool is_source = !error && std::ranges::count(split(kSourceEndings, ' '),
                                                      to_lower(real.extension().string())) != 0;
  return is_source ? real.string() : "";
}

// Folders name people and projects. A path keeps only those that tell it from the others.
std::string short_path(const std::string& path, const std::set<std::string>& all) {
  for (std::size_t slash = path.rfind('/'); slash != std::string::npos && slash != 0;
       slash = path.rfind('/', slash - 1)) {
    const std::string_view end = std::string_view(path).substr(slash);
    if (std::ranges::count_if(
            all, [&](const std::string& other) { return ('/' + other).ends_with(end); }) == 1) {
      return std::string(end.substr(1));
    }
  }
  return path;
}

bool is_hot(const Query& query, const AnnotatedFunction& function, const CodeCost& all) {
  if (all.amount != 0 || query.profile().has_ticks()) {
    return ratio_of(function.cost.amount, all.amount) >= kLeastShareWithSource;
  }
  return ratio_of(function.cost.samples, query.counts().kept()) >= kLeastShareWithSource;
}

void add_cells(const AnnotatedLine& line, const table::Cell& function, const CubeMaker& cube,
               table::SourceListing& listing) {
  table::CubeSums unnamed{line.cost.amount, line.cost.samples};
  const auto add = [&](const table::Cell& object, const table::Cell& field, table::CubeSums sums) {
    if (sums.amount != 0 || sums.samples != 0) {
      listing.cells.push_back({cube.places_of(object, field, function),
                               static_cast<std::uint32_t>(listing.lines.size()), std::move(sums)});
    }
  };
  for (const DataCost& data : line.data) {
    add(data.object, data.field, {data.amount, data.samples});
    unnamed.amount -= data.amount;
    unnamed.samples -= data.samples;
  }
  add({}, {}, std::move(unnamed));
}

class ListingMaker {
 public:
  ListingMaker(const Annotation& annotation, const CubeMaker& cube, bool with_text)
      : cube_(cube), with_text_(with_text), has_causes_(knows_a_cause(annotation.all.wait)) {
    for (const AnnotatedFunction& function : annotation.functions) {
      for (const AnnotatedLine& line : function.lines) {
        files_.insert(line.file);
      }
    }
  }

  table::SourceListing listing_of(const AnnotatedFunction& function) {
    table::SourceListing listing{function.sym};
    const AnnotatedLine* last = nullptr;
    std::string shown_file;
    bool has_text = false;
    for (const AnnotatedLine& line : function.lines) {
      if (line.folded != 0) {
        invariant(line.cost.amount == 0 && line.cost.samples == 0);
        continue;
      }
      if (last == nullptr || last->file != line.file) {
        shown_file = short_path(line.file, files_);
        has_text = admit_text(function, line.file, shown_file, listing.warnings);
      }
      last = &line;
      add_cells(line, function.sym, cube_, listing);
      listing.lines.push_back({shown_file, line.number, has_text ? line.text.value_or("") : "",
                               has_causes_ ? cause_text(line.cost.wait) : ""});
    }
    // The annotation's own sentences have whole paths.
    if (std::ranges::any_of(function.files, [](const auto& file) {
          return file.second.caveat && file.second.caveat->id == "changed_source";
        })) {
      listing.warnings.emplace_back(
          "The source seems to have changed since the build, so its lines may have moved.");
    }
    return listing;
  }

  std::vector<std::string> files_copied() const { return {copied_.begin(), copied_.end()}; }

 private:
  bool admit_text(const AnnotatedFunction& function, const std::string& file,
                  const std::string& shown_file, std::vector<std::string>& warnings) {
    if (!with_text_ || file.empty()) {
      return false;
    }
    const std::string& read_from = function.files.at(file).read_from;
    if (read_from.empty()) {
      warnings.push_back(fmt::format(
          "{} could not be read when this page was made. --source-dir says where to look.",
          shown_file));
      return false;
    }
    std::string real = file_to_copy(read_from);
    if (real.empty()) {
      warnings.push_back(fmt::format(
          "The text of {} is left out, since the file is not named like source. 'memprof annotate' "
          "shows it.",
          shown_file));
      return false;
    }
    copied_.insert(std::move(real));
    return true;
  }

  const CubeMaker& cube_;
  bool with_text_;
  bool has_causes_;
  std::set<std::string> files_;
  std::set<std::string> copied_;
};

}  // namespace

AnnotateOptions annotate_options_for(const PageOptions& options) {
  // A line that is cold in the whole program may be all that a filter leaves.
  return {.most_functions = kFunctionsWithSource,
          .least_percent = 0,
          .reads_source = options.with_source,
          .source_dirs = options.source_dirs};
}

SourceListings source_listings(const Query& query, const Annotation& annotation,
                               const CubeMaker& cube, const PageOptions& options) {
  SourceListings result;
  ListingMaker maker(annotation, cube, options.with_source);
  std::size_t without_lines = 0;
  for (const AnnotatedFunction& function : annotation.functions) {
    if (!is_hot(query, function, annotation.all)) {
      continue;
    }
    if (std::ranges::all_of(function.lines, &std::string::empty, &AnnotatedLine::file)) {
      ++without_lines;
    } else {
      result.listings.push_back(maker.listing_of(function));
    }
  }
  if (without_lines != 0) {
    result.notes.push_back(fmt::format(
        "No debug info gives the lines of {}. 'memprof annotate' shows the instructions.",
        counted(without_lines, "hot function")));
  }
  if (!options.with_source && !result.listings.empty()) {
    result.notes.emplace_back("The text of the lines was left out with --no-source.");
  }
  result.files_copied = maker.files_copied();
  return result;
}

}  // namespace memprof::views
