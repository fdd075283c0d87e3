// From the sampled instructions of some functions to their lines.
#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <tuple>
#include <utility>

#include <fmt/format.h>

#include "annotate/choose_functions.h"
#include "annotate/folding.h"
#include "annotate/sampled_code.h"
#include "memprof/base/text.h"
#include "memprof/symbols/source_files.h"
#include "memprof/views/annotate.h"

namespace memprof::views {
namespace {

using Heat = std::tuple<std::uint64_t, std::uint64_t, std::uint64_t>;

Heat heat_of(const CodeCost& cost) { return {cost.amount, cost.wait.cpu_ns, cost.samples}; }

// Sums by object and field.
class DataSums {
 public:
  void add(const SampledCode& code) {
    if (code.key.object != access::kNoName || code.key.field != access::kNoName) {
      costs_[{code.key.object, code.key.field}].add(code.cost);
    }
  }

  std::vector<DataCost> ranked(const access::NamePool& names) const {
    std::vector<std::pair<Names, CodeCost>> sorted(costs_.begin(), costs_.end());
    std::ranges::sort(sorted, {}, [&](const auto& each) {
      return std::tuple(~each.second.amount, ~each.second.samples,
                        std::string_view(names[each.first.first].text),
                        std::string_view(names[each.first.second].text));
    });
    const SortKey& key = query::sort_key("object");
    std::vector<DataCost> data;
    data.reserve(sorted.size());
    for (const auto& [ids, cost] : sorted) {
      data.push_back(
          {key.cell(ids.first, names), key.cell(ids.second, names), cost.amount, cost.samples});
    }
    return data;
  }

 private:
  using Names = std::pair<access::NameId, access::NameId>;

  std::map<Names, CodeCost> costs_;
};

// One function, before its source has been read and its cold parts folded.
class FunctionListing {
 public:
  FunctionListing(const SampledFunction& function, std::span<const SampledCode> sampled,
                  const access::NamePool& names, const AnnotateOptions& options)
      : names_(names), options_(options), function_(function) {
    for (const SampledCode& code : sampled) {
      if (code.key.function == function.sym && code.key.dso == function.dso) {
        code_[{code.key.module, code.key.place}].push_back(&code);
        cost_.add(code.cost);
      }
    }
    for (const auto& [place, samples] : code_) {
      if (const auto line = line_at(place)) {
        built_.try_emplace(line->file, modified_time(*place.module));
      }
    }
  }

  // Those with a sampled line.
  void add_files(std::set<std::string>& paths) const {
    for (const auto& [path, built] : built_) {
      paths.insert(path);
    }
  }

  AnnotatedFunction finish(const std::map<std::string, symbols::SourceText>& sources) {
    const SortKey& key = query::sort_key("sym");
    AnnotatedFunction result{key.cell(function_.sym, names_), key.cell(function_.dso, names_),
                             cost_};
    const auto source_of = [&](const std::string& file) {
      const auto found = sources.find(file);
      return found != sources.end() ? &found->second : nullptr;
    };
    const bool lacks_text = built_.empty() || std::ranges::any_of(built_, [&](const auto& file) {
                              const symbols::SourceText* const source = source_of(file.first);
                              return source != nullptr && source->lines.empty();
                            });
    if (lacks_text || options_.listing != Listing::kSource || !options_.folds) {
      add_unsampled_code();
    }
    std::vector<std::vector<AnnotatedLine>> files = lines_by_file();
    const std::pair tests = heat_tests(files);
    const HeatTest& heat = tests.first;
    const auto is_hot = [&](const AnnotatedLine& line) { return heat.is_hot(line.cost); };
    for (std::vector<AnnotatedLine>& lines : files) {
      const std::string file = lines.front().file;
      const symbols::SourceText* const source = source_of(file);
      AnnotatedFile& about = result.files[file];
      if (source != nullptr && (!options_.folds || std::ranges::any_of(lines, is_hot))) {
        about.caveat = source_caveat(file, *source, lines);
      } else if (built_.empty()) {
        about.caveat = why_no_lines();
      }
      for (AnnotatedLine& line : lines) {
        if (options_.folds) {
          fold_instructions(line.instructions, tests.second);
        }
      }
      if (!file.empty()) {
        lines = fold_lines(std::move(lines),
                           source != nullptr ? source->lines : std::span<const std::string>(),
                           options_.folds ? &heat : nullptr);
      }
      std::ranges::move(lines, std::back_inserter(result.lines));
      if (source != nullptr && source->why_not.empty()) {
        about.read_from = source->path;
      }
    }
    return result;
  }

 private:
  struct Place {
    access::Module* module;
    std::uint64_t place;

    // Two builds of one library have the same name, and must come in the same order every time.
    bool operator<(const Place& other) const {
      const auto order = [](const Place& each) {
        return std::pair(each.module != nullptr ? each.module->index() + 1 : 0, each.place);
      };
      return order(*this) < order(other);
    }
  };

  static symbols::FileTime modified_time(access::Module& module) {
    const symbols::ElfFile* const image = module.image();
    return image != nullptr && module.is_file()
               ? symbols::FileTime{image->stamp().modified_s, image->stamp().modified_ns}
               : symbols::FileTime{INT64_MAX, 0};
  }

  static std::optional<access::Module::OwnFrame> line_at(const Place& place) {
    return place.module != nullptr ? place.module->listed_frame(place.place) : std::nullopt;
  }

  void add_unsampled_code() {
    std::set<Place> found;
    for (const auto& [place, samples] : code_) {
      if (place.module != nullptr && !found.contains(place)) {
        for (const std::uint64_t other : place.module->instructions_around(place.place)) {
          found.insert({place.module, other});
        }
      }
    }
    for (const Place& place : found) {
      code_.try_emplace(place);
    }
  }

  AnnotatedInstruction instruction_at(const Place& place,
                                      std::span<const SampledCode* const> samples) const {
    AnnotatedInstruction instruction{.address = place.place};
    if (place.module != nullptr) {
      instruction.address = place.module->address_of(place.place).value_or(place.place);
      instruction.text = place.module->instruction_text(place.place);
      instruction.name = samples.empty() ? "" : names_[place.module->instruction(place.place)].text;
    }
    DataSums data;
    std::uint64_t of_last = 0;
    for (const SampledCode* const code : samples) {
      instruction.cost.add(code->cost);
      data.add(*code);
      of_last += code->key.is_just_before ? code->cost.amount : 0;
    }
    instruction.data = data.ranked(names_);
    instruction.has_cost_of_last = of_last > instruction.cost.amount / 2;
    return instruction;
  }

  // The costliest file first, and in each the lines that have code.
  std::vector<std::vector<AnnotatedLine>> lines_by_file() const {
    struct Line {
      AnnotatedLine line;
      DataSums data;
      Heat most_heat;  // of one instruction: a macro can put several functions on a line
    };
    struct File {
      CodeCost cost;
      std::map<std::uint32_t, Line> lines;
    };
    std::map<std::string, File> files;
    for (const auto& [place, samples] : code_) {
      AnnotatedInstruction instruction = instruction_at(place, samples);
      access::Module::OwnFrame frame = line_at(place).value_or(access::Module::OwnFrame());
      instruction.line = frame.line;
      frame = options_.listing == Listing::kInstructions ? access::Module::OwnFrame() : frame;
      File& file = files[frame.file];
      auto& [line, data, most_heat] = file.lines[frame.line];
      line.file = frame.file;
      line.number = frame.line;
      if (line.instructions.empty() || heat_of(instruction.cost) > most_heat) {
        most_heat = heat_of(instruction.cost);
        line.inlined = frame.is_inlined ? frame.function : "";
      }
      file.cost.add(instruction.cost);
      line.cost.add(instruction.cost);
      line.instructions.push_back(std::move(instruction));
      for (const SampledCode* const code : samples) {
        data.add(*code);
      }
    }
    std::vector<File*> ranked;
    for (auto& [path, file] : files) {
      if (file.cost.is_sampled()) {
        ranked.push_back(&file);
      }
    }
    std::ranges::stable_sort(ranked, std::greater(),
                             [](const File* file) { return heat_of(file->cost); });
    std::vector<std::vector<AnnotatedLine>> result;
    for (File* const file : ranked) {
      std::vector<AnnotatedLine>& lines = result.emplace_back();
      for (auto& [number, entry] : file->lines) {
        entry.line.data = entry.data.ranked(names_);
        lines.push_back(std::move(entry.line));
      }
    }
    return result;
  }

  // Of lines, and of instructions.
  std::pair<HeatTest, HeatTest> heat_tests(
      std::span<const std::vector<AnnotatedLine>> files) const {
    std::vector<const CodeCost*> lines;
    std::vector<const CodeCost*> instructions;
    for (const AnnotatedLine& line : files | std::views::join) {
      lines.push_back(&line.cost);
      for (const AnnotatedInstruction& instruction : line.instructions) {
        instructions.push_back(&instruction.cost);
      }
    }
    return {{cost_, options_.least_percent, lines}, {cost_, options_.least_percent, instructions}};
  }

  std::optional<table::Caveat> source_caveat(const std::string& file,
                                             const symbols::SourceText& source,
                                             std::span<const AnnotatedLine> lines) const {
    using enum table::Severity;
    if (!source.why_not.empty()) {
      return {{"missing_source", kWarning,
               fmt::format("Cannot show {}: {}. --source-dir says where else to look.", file,
                           source.why_not)}};
    }
    if (lines.back().number > source.lines.size()) {
      return {
          {"changed_source", kWarning,
           fmt::format("{} is not the text that was compiled: it has {}, and there is code from "
                       "line {}.",
                       source.path, counted(source.lines.size(), "line"), lines.back().number)}};
    }
    if (source.modified > built_.at(file)) {
      return {{"changed_source", kWarning,
               fmt::format("{} is newer than {}, so its lines may have moved.", source.path,
                           names_[function_.dso].text)}};
    }
    if (source.path != file) {
      return {{"moved_source", kNote, fmt::format("{} was read from {}.", file, source.path)}};
    }
    return std::nullopt;
  }

  table::Caveat why_no_lines() const {
    const bool has_code = std::ranges::any_of(code_, [](const auto& entry) {
      return entry.first.module != nullptr && entry.first.module->image() != nullptr;
    });
    const std::string& dso = names_[function_.dso].text;
    return {"missing_source", table::Severity::kWarning,
            has_code
                ? fmt::format("No debug info in {} gives these lines. Build it with -g, or "
                              "install its debug symbols.",
                              dso)
                : fmt::format("There is no file with the code of {} to read, so only the sampled "
                              "addresses are known.",
                              dso)};
  }

  const access::NamePool& names_;
  const AnnotateOptions& options_;
  SampledFunction function_;
  CodeCost cost_;
  std::map<Place, std::vector<const SampledCode*>> code_;
  std::map<std::string, symbols::FileTime> built_;  // by source file, when its binary was
};

Annotation annotation_of(const ChosenFunctions& chosen, std::vector<SampledCode> sampled,
                         const access::NamePool& names, const AnnotateOptions& options) {
  const auto function_of = [](const SampledCode& code) { return code.key.function; };
  std::ranges::sort(sampled, {}, function_of);
  std::vector<FunctionListing> listings;
  std::set<std::string> paths;
  for (const SampledFunction& function : chosen.functions) {
    const auto its_code = std::ranges::equal_range(sampled, function.sym, {}, function_of);
    listings.emplace_back(function, std::span(its_code.begin(), its_code.end()), names, options);
    if (options.reads_source && options.listing != Listing::kInstructions) {
      listings.back().add_files(paths);
    }
  }
  const auto sources =
      symbols::read_source_files(std::vector(paths.begin(), paths.end()), options.source_dirs);
  Annotation annotation{.all = chosen.all, .functions_left_out = chosen.left_out};
  for (FunctionListing& listing : listings) {
    annotation.functions.push_back(listing.finish(sources));
  }
  return annotation;
}

}  // namespace

void collect_annotation(Query& query, const AnnotateOptions& options,
                        const std::function<void(Annotation)>& then) {
  choose_functions(query, options, [&query, options, then](const ChosenFunctions& chosen) {
    std::vector<std::uint64_t> functions;
    std::ranges::transform(chosen.functions, std::back_inserter(functions), &SampledFunction::sym);
    std::ranges::sort(functions);
    collect_sampled_code(
        query, std::move(functions),
        [&query, options, then, chosen](std::vector<SampledCode> sampled) {
          then(annotation_of(chosen, std::move(sampled), query.analysis().names(), options));
        });
  });
}

}  // namespace memprof::views
