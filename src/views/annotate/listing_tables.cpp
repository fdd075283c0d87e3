#include "annotate/listing_tables.h"

#include <algorithm>
#include <span>
#include <utility>

#include <fmt/format.h>

#include "memprof/base/ratio.h"
#include "memprof/base/text.h"
#include "tables/row_parts.h"
#include "tables/wait_table.h"

namespace memprof::views {
namespace {

constexpr std::size_t kTabWidth = 4;
constexpr std::size_t kMostDataUnderLine = 3;
// Under a line of source, a screen of 80 columns has this much room.
constexpr std::size_t kLongestDataPhrase = 44;
// After the first, a field is named if it has this much of its line's cost.
constexpr double kNotableDataPart = 0.15;

std::string with_spaces_for_tabs(std::string_view line) {
  std::string text;
  for (const char letter : line) {
    text.append(letter == '\t' ? kTabWidth - text.size() % kTabWidth : 1,
                letter == '\t' || letter == '\f' ? ' ' : letter);
  }
  return text;
}

std::size_t common_indent(std::span<const AnnotatedLine> lines) {
  std::size_t indent = std::string::npos;
  for (const AnnotatedLine& line : lines) {
    indent = std::min(indent, with_spaces_for_tabs(line.text.value_or("")).find_first_not_of(' '));
  }
  return indent;
}

std::string text_of_name(const table::Cell& name) {
  if (const auto* const unnamed = std::get_if<table::Unnamed>(&name)) {
    return unnamed->hint;
  }
  const auto* const text = std::get_if<std::string>(&name);
  return text != nullptr ? *text : "";
}

bool is_all_folded(const AnnotatedLine& line) {
  return line.folded != 0 || (line.instructions.size() == 1 && line.instructions[0].folded != 0);
}

class ListingWriter {
 public:
  ListingWriter(const AnnotatedFunction& function, const CodeCost& all,
                const access::Profile& profile, const AnnotateOptions& options)
      : function_(function),
        all_(all),
        options_(options),
        has_ticks_(profile.has_ticks()),
        measure_(profile.measure(function.cost.wait)) {}

  std::string heading() const {
    const CodeCost& cost = function_.cost;
    const std::string amount =
        has_ticks_
            ? fmt::format("{} of wait{} in {} of CPU time", table::duration_text(cost.wait.wait_ns),
                          measure_ == access::Measure::kWaitBound ? " at most" : "",
                          table::duration_text(cost.wait.cpu_ns))
            : counted(cost.samples, "sample");
    const std::string sym = text_of_name(function_.sym);
    const std::string dso = text_of_name(function_.dso);
    return fmt::format(
        "{}{}: {}", sym.empty() ? "Unknown code" : sym,
        sym.find(dso) != std::string::npos && !std::holds_alternative<std::string>(function_.sym)
            ? ""
            : " in " + dso,
        amount);
  }

  // The lines are of one file. Each of `cold_files` is one fold, and gets a row after them.
  table::Table table(std::span<const AnnotatedLine> lines,
                     std::span<const AnnotatedLine* const> cold_files) const {
    std::vector<table::Row> rows;
    const std::size_t indent = common_indent(lines);
    const bool has_text =
        std::ranges::any_of(lines, [](auto& line) { return line.text.has_value(); });
    const bool has_file = !lines.front().file.empty();
    std::string_view inlined;
    for (const AnnotatedLine& line : lines) {
      const bool shows_code = (options_.listing != Listing::kSource || !has_text) &&
                              !is_all_folded(line) && (!options_.folds || line.cost.is_sampled());
      if (has_file) {
        rows.push_back(line_row(line, indent));
        if (line.folded == 0 && is_notable(line.cost) &&
            std::exchange(inlined, line.inlined) != line.inlined && !line.inlined.empty()) {
          rows.back().children.push_back(phrase("^ inlined from", line.inlined));
        }
        if (!shows_code) {
          add_data(rows.back(), line.data, line.cost);
        }
      }
      for (const AnnotatedInstruction& instruction : line.instructions) {
        if (shows_code || !has_file) {
          rows.push_back(instruction_row(instruction, has_file));
        }
      }
    }
    for (const AnnotatedLine* const fold : cold_files) {
      rows.push_back(cost_row(fold->cost, 0,
                              fold->file.empty()
                                  ? "... code with no line"
                                  : "... in " + fold->file.substr(fold->file.rfind('/') + 1)));
    }
    table::Table table = frame(has_text, has_file || options_.listing == Listing::kInstructions);
    table.title = has_file || &lines.front() == function_.lines.data()
                      ? lines.front().file
                      : "Code that the compiler gave no line";
    table.fields = {{"sym", function_.sym}, {"dso", function_.dso}};
    if (const auto& caveat = function_.files.at(lines.front().file).caveat) {
      table.remarks.push_back({"note", caveat->text});
    }
    table.set_rows(std::move(rows));
    return table;
  }

 private:
  table::Table frame(bool has_text, bool has_numbers) const {
    using table::Fit;
    const auto titled = [](bool is_shown, const char* title) { return is_shown ? title : ""; };
    table::Column wait = wait_column(measure_);
    wait.title = has_ticks_ ? wait.title : "";
    wait.unknown_text = "";
    const bool has_latency = !has_ticks_ && all_.amount != 0;
    const bool waits = function_.cost.wait.wait_ns != 0;
    const auto key = [](const char* name) {
      return only_for(Audience::kPrograms, table::key_column({name}));
    };
    return {
        .columns = {std::move(wait),
                    {"share", has_latency ? "Latency" : titled(waits, "Of CPU"),
                     has_ticks_ ? Fit::kOptional : Fit::kNumber, "", has_ticks_ ? 0 : 2, false, 1},
                    {"cause", titled(knows_a_cause(function_.cost.wait), "Cause")},
                    {"cpu_ns", titled(has_ticks_, "CPU time"),
                     waits ? Fit::kOptional : Fit::kNumber, "", 0, true},
                    {"samples", titled(!has_ticks_, "Samples"), Fit::kNumber, ""},
                    {"line", titled(has_numbers, "Line"), Fit::kNumber, ""},
                    {"text", has_text ? "Source" : "Instruction", Fit::kCode},
                    key("own_line"),
                    key("insn")},
        .child_key = "data",
        .child_columns = {{"mark", "Mark", Fit::kWhole, ""},
                          {"name", "Name", Fit::kSymbol, ""},
                          {"part", "Part", Fit::kWhole, ""}},
        .has_phrases = true};
  }

  // Zeros are left blank, so that the eye finds the rest.
  table::Row cost_row(const CodeCost& cost, std::uint32_t line, std::string text) const {
    const auto count = [](std::uint64_t value) {
      return value != 0 ? table::Cell(value) : table::Cell();
    };
    return {{count(cost.wait.wait_ns),
             cost.amount != 0 ? share_cell(cost.amount, has_ticks_ ? all_.wait.cpu_ns : all_.amount)
                              : table::Cell(),
             cause_text(cost.wait), count(cost.wait.cpu_ns), count(cost.samples),
             line != 0 ? table::Cell(fmt::to_string(line)) : table::Cell(), std::move(text),
             table::Cell(), table::Cell()}};
  }

  table::Row line_row(const AnnotatedLine& line, std::size_t indent) const {
    if (line.folded != 0) {
      return cost_row(line.cost, 0, "... " + counted(line.folded, "line"));
    }
    std::string text = with_spaces_for_tabs(line.text.value_or(""));
    table::Row row = cost_row(line.cost, line.number, text.erase(0, indent));
    if (line.cost.is_sampled()) {
      *(row.cells.end() - 2) = fmt::format("{}:{}", line.file, line.number);
    }
    return row;
  }

  table::Row instruction_row(const AnnotatedInstruction& instruction, bool is_under_line) const {
    const char* const margin = is_under_line ? "    " : "";
    if (instruction.folded != 0) {
      return cost_row(instruction.cost, 0,
                      fmt::format("{}... {}", margin, counted(instruction.folded, "instruction")));
    }
    table::Row row =
        cost_row(instruction.cost, is_under_line ? 0 : instruction.line,
                 fmt::format("{}{:x}: {}", margin, instruction.address, instruction.text));
    if (instruction.has_cost_of_last) {
      row.children.push_back(phrase("^ the wait is that of", "the instruction which ran before"));
    } else if (!instruction.name.empty()) {
      row.cells.back() = instruction.name;
    }
    add_data(row, instruction.data, instruction.cost);
    return row;
  }

  static table::Row phrase(const char* mark, const std::string& name,
                           const std::string& part = "") {
    return {{std::string(mark), name, part.empty() ? table::Cell() : table::Cell(part)}};
  }

  // In a function with no wait or latency, the accesses are all that there is to go by.
  std::uint64_t measure_of(const auto& cost) const {
    return function_.cost.amount != 0 ? cost.amount : cost.samples;
  }
  bool is_notable(const CodeCost& cost) const {
    return measure_of(cost) != 0 &&
           ratio_of(measure_of(cost), measure_of(function_.cost)) >= options_.least_percent / 100;
  }

  std::string part_text(const DataCost& data, const CodeCost& cost) const {
    const double part = ratio_of(measure_of(data), measure_of(cost));
    if (part > 1 - kNotableDataPart) {
      return "";
    }
    return has_ticks_ && function_.cost.amount != 0
               ? fmt::format("({})", table::duration_text(data.amount))
               : fmt::format("({:.0f}% of this)", 100 * part);
  }

  // Fields that follow each other name their object once, after the last.
  void add_data(table::Row& row, std::span<const DataCost> all, const CodeCost& cost) const {
    std::vector<const DataCost*> shown;
    for (const DataCost& each : all.first(std::min(all.size(), kMostDataUnderLine))) {
      if (is_notable(cost) &&
          (shown.empty() || ratio_of(measure_of(each), measure_of(cost)) >= kNotableDataPart)) {
        shown.push_back(&each);
      }
    }
    for (std::size_t index = 0; index < shown.size(); ++index) {
      const std::string object = text_of_name(shown[index]->object);
      const std::string part = part_text(*shown[index], cost);
      const auto* const field = std::get_if<std::string>(&shown[index]->field);
      if (field == nullptr) {
        row.children.insert(row.children.end(), object.empty() ? 0 : 1, phrase("^", object, part));
        continue;
      }
      // What has no name is "in [heap]" already.
      const std::string where =
          object.empty() || object.starts_with("in ") ? object : "in " + object;
      const bool is_repeated = index + 1 < shown.size() &&
                               text_of_name(shown[index + 1]->object) == object &&
                               std::holds_alternative<std::string>(shown[index + 1]->field);
      const bool fits = shown.size() == 1 && field->size() + where.size() < kLongestDataPhrase;
      row.children.push_back(phrase("^", fits ? *field + ' ' + where : *field, part));
      if (!fits && !is_repeated && !where.empty()) {
        row.children.push_back(phrase("  in", where.substr(std::string_view("in ").size())));
      }
    }
  }

  const AnnotatedFunction& function_;
  const CodeCost& all_;
  const AnnotateOptions& options_;
  bool has_ticks_;
  access::Measure measure_;
};

}  // namespace

std::vector<table::Table> listing_tables(const AnnotatedFunction& function, const CodeCost& all,
                                         const access::Profile& profile,
                                         const AnnotateOptions& options) {
  const ListingWriter writer(function, all, profile, options);
  std::vector<std::span<const AnnotatedLine>> files;
  std::vector<const AnnotatedLine*> cold_files;
  for (auto first = function.lines.begin(); first != function.lines.end();) {
    const auto end = std::find_if(first, function.lines.end(), [&](const AnnotatedLine& line) {
      return line.file != first->file;
    });
    const std::span lines(std::exchange(first, end), end);
    if (!files.empty() && lines.size() == 1 && is_all_folded(lines.front())) {
      cold_files.push_back(&lines.front());
    } else {
      files.push_back(lines);
    }
  }
  std::vector<table::Table> tables;
  tables.reserve(files.size());
  for (const std::span<const AnnotatedLine>& lines : files) {
    tables.push_back(writer.table(
        lines, std::span(cold_files).first(&lines == &files.back() ? cold_files.size() : 0)));
  }
  tables.at(0).section = writer.heading();
  return tables;
}

}  // namespace memprof::views
