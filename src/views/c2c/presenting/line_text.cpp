#include <algorithm>
#include <array>
#include <functional>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "memprof/base/text.h"
#include "presenting/line_tables.h"
#include "presenting/offset_runs.h"

namespace memprof::c2c {
namespace {

using table::Cell;
using table::Fit;

constexpr std::size_t kMostOffsetsShown = 16;
constexpr std::size_t kMostCodeShown = 2;  // for each offset and direction
constexpr std::size_t kMostThreadsListed = 2;
constexpr std::size_t kKeyColumns = 5;  // those after the source line

std::string heading_of(const SharedLine& line) {
  constexpr auto kVerdicts =
      std::to_array<std::string_view>({"FALSE SHARING", "TRUE SHARING", "MIXED SHARING"});
  constexpr auto kDoubts =
      std::to_array<std::string_view>({"", "too few samples", "no stores", "no times", "one CPU",
                                       "conditional store", "no writer seen", "used in turns"});
  return line.verdict != Sharing::kUnknown
             ? std::string(kVerdicts.at(static_cast<std::size_t>(line.verdict)))
             : fmt::format("UNKNOWN ({})", kDoubts.at(static_cast<std::size_t>(line.doubt)));
}

std::string evidence_of(const SharedLine& line) {
  std::set<std::uint32_t> threads;
  for (const Offset& offset : line.offsets) {
    threads.insert(offset.readers.begin(), offset.readers.end());
    threads.insert(offset.writers.begin(), offset.writers.end());
  }
  std::string text =
      fmt::format("Line {:#x}: {}", line.address, counted(line.sums.samples, "sample"));
  if (line.sums.bursts != line.sums.samples) {
    text += " at " + counted(line.sums.bursts, "moment");
  }
  text += " from " + counted(threads.size(), "thread");
  if (line.pids.size() > 1) {
    text += fmt::format(" of {} processes", with_commas(line.pids.size()));
  }
  if (!line.cpus.empty()) {
    text += " on " + counted(line.cpus.size(), "CPU");
  }
  if (line.handovers != 0) {
    text += ", " + counted(line.handovers, "handover");
  }
  const std::string snoops = snoop_text(line.sums.snoops);
  return text + (snoops.empty() ? "" : ", ") + snoops;
}

std::string threads_text(std::span<const std::uint32_t> tids) {
  return tids.size() > kMostThreadsListed
             ? counted(tids.size(), "thread")
             : fmt::format("thread{} {}", tids.size() == 1 ? "" : "s", fmt::join(tids, ", "));
}

// Which columns a line has something to say in.
struct Shown {
  bool object = false;
  bool element = false;
  bool field = false;
  bool width = false;
  bool source = false;
  bool snoops = false;
};

Shown columns_shown(const SharedLine& line) {
  Shown shown{.snoops = line.sums.snoops.hitm() + line.sums.snoops.peer() != 0};
  for (const Offset& offset : line.offsets) {
    shown.object |= offset.object.text != line.name.text;
    shown.element |= offset.element.has_value();
    shown.field |= !offset.field.text.empty() && !offset.field.text.starts_with('+');
    shown.width |= offset.width != 0;
    shown.source |= std::ranges::any_of(
        offset.code, [](const CodeUse& use) { return !use.source_line.text.empty(); });
  }
  return shown;
}

std::vector<table::Column> columns_for_people(const SharedLine& line, CodeKeys keys) {
  const Shown shown = columns_shown(line);
  const auto title_if = [](bool is_shown, const char* title) { return is_shown ? title : ""; };
  return {{"offset", "Offset"},
          {"width", title_if(shown.width, "Bytes"), Fit::kOptional},
          {"object", title_if(shown.object, "Object"), Fit::kSymbol},
          {"element", title_if(shown.element, "Element")},
          {"field", title_if(shown.field, "Field"), Fit::kSymbol},
          {"samples", "Samples", Fit::kNumber},
          {"snoops", title_if(shown.snoops, line.sums.snoops.peer() != 0 ? "Peer" : "HITM"),
           Fit::kOptional},
          {"use", "Use"},
          {"sym", "Function", Fit::kSymbol},
          {"srcline", title_if(shown.source, "Source line"), Fit::kName},
          {"pid", title_if(keys.pid, "PID")},
          {"tid", title_if(keys.tid, "TID")},
          {"dso", title_if(keys.binary, "Binary"), Fit::kName},
          {"iaddr", title_if(keys.instruction, "Instruction"), Fit::kName},
          {"code_samples", title_if(keys.any(), "Its samples"), Fit::kNumber}};
}

std::string offsets_text(const OffsetRun& run) {
  return run.last->offset == run.all.offset
             ? fmt::format("+{}", run.all.offset)
             : fmt::format("+{}..{}", run.all.offset, run.last->offset);
}

Cell elements_cell(const OffsetRun& run) {
  if (!run.all.element || !run.last->element) {
    return {};
  }
  return run.last->element == run.all.element
             ? fmt::format("[{}]", *run.all.element)
             : fmt::format("[{}..{}]", *run.all.element, *run.last->element);
}

// The rows of one offset, or of a run of them. Only the first says which it is.
class OffsetRows {
 public:
  OffsetRows(const SharedLine& line, const OffsetRun& run, CodeKeys keys,
             std::vector<table::Row>& rows)
      : offset_(run.all),
        keys_(keys),
        rows_(rows),
        lead_{offsets_text(run),
              offset_.width == 0 ? Cell() : std::uint64_t{offset_.width},
              name_cell(offset_.object),
              elements_cell(run),
              name_cell(offset_.field),
              offset_.sums.samples,
              line.sums.snoops.peer() != 0 ? offset_.sums.snoops.peer()
                                           : offset_.sums.snoops.hitm()} {}

  void add_all() {
    if (!offset_.writers.empty() && offset_.readers == offset_.writers) {
      add("updated by " + threads_text(offset_.writers), [](const CodeUse&) { return true; });
      return;
    }
    if (!offset_.writers.empty()) {
      add("written by " + threads_text(offset_.writers), &CodeUse::writes);
    }
    if (!offset_.readers.empty()) {
      add("read by " + threads_text(offset_.readers), &CodeUse::reads);
    }
  }

 private:
  template <typename Does>
  void add(std::string use, Does does) {
    use_ = std::move(use);
    if (keys_.any()) {
      add_by_keys(does);
      return;
    }
    // The uses of each line of code, which differ in their callers.
    std::vector<std::vector<CodeUse>> lines;
    for (const CodeUse& code : offset_.code) {
      if (std::invoke(does, code)) {
        const auto line = std::ranges::find_if(lines, [&](const std::vector<CodeUse>& uses) {
          return uses.front().function.text == code.function.text &&
                 uses.front().source_line.text == code.source_line.text;
        });
        (line != lines.end() ? *line : lines.emplace_back()).push_back(code);
      }
    }
    add_first_of(lines, "", [&](std::vector<CodeUse>& uses) {
      add_row(uses.front().function, uses.front().source_line);
      std::erase_if(uses, [](const CodeUse& code) { return code.caller.text.empty(); });
      add_first_of(uses, "<- ", [&](const CodeUse& code) {
        add_row({"<- " + code.caller.text}, code.caller_line);
      });
    });
  }

  // Every row is shown, since the user asked for them.
  template <typename Does>
  void add_by_keys(Does does) {
    for (const CodeUse& code : offset_.code) {
      if (std::invoke(does, code)) {
        add_row(code.function, code.source_line,
                {std::to_string(code.pid), std::to_string(code.tid), name_cell(code.binary),
                 name_cell(code.instruction), code.samples});
        if (!code.caller.text.empty()) {
          add_row({"<- " + code.caller.text}, code.caller_line);
        }
      }
    }
  }

  template <typename Item, typename Add>
  void add_first_of(std::vector<Item>& items, std::string_view mark, Add add_item) {
    const std::size_t shown = items.size() > kMostCodeShown + 1 ? kMostCodeShown : items.size();
    std::ranges::for_each(std::span(items).first(shown), add_item);
    if (shown < items.size()) {
      add_row({fmt::format("{}({} more)", mark, with_commas(items.size() - shown))}, {" "});
    }
  }

  void add_row(const access::Name& function, const access::Name& line,
               std::vector<Cell> keys = std::vector<Cell>(kKeyColumns, std::string())) {
    table::Row& row = rows_.emplace_back();
    row.cells = std::exchange(lead_, std::vector<Cell>(lead_.size(), std::string()));
    row.cells.insert(row.cells.end(),
                     {std::exchange(use_, {}), name_cell(function), name_cell(line)});
    row.cells.insert(row.cells.end(), keys.begin(), keys.end());
  }

  const Offset& offset_;
  CodeKeys keys_;
  std::vector<table::Row>& rows_;
  std::vector<Cell> lead_;
  std::string use_;  // like the lead, it is given once
};

}  // namespace

std::string cost_text(const SampleSums& sums, const Contention& contention) {
  const double percent = 100 * contention.cost_share(sums);
  const std::string share = percent < 0.05 ? "<0.1%" : fmt::format("{:.1f}%", percent);
  if (!contention.has_wait()) {
    return fmt::format("{} of {}", share, contention.all.amount != 0 ? "latency" : "samples");
  }
  return fmt::format("{}{} of wait, {} of {}CPU time",
                     contention.measure == access::Measure::kWaitBound ? "at most " : "",
                     table::duration_text(sums.amount), share,
                     contention.filtered != 0 ? "selected " : "");
}

std::string snoop_text(const SnoopCounts& snoops) {
  std::vector<std::string> parts;
  const auto add = [&](std::string_view noun, std::uint64_t local, std::uint64_t remote) {
    if (local + remote != 0) {
      parts.push_back(fmt::format("{} ({} local, {} remote)", counted(local + remote, noun),
                                  with_commas(local), with_commas(remote)));
    }
  };
  add("HITM load", snoops.local_hitm, snoops.remote_hitm);
  add("peer snoop", snoops.local_peer, snoops.remote_peer);
  return fmt::to_string(fmt::join(parts, " and "));
}

table::Table line_for_people(std::size_t rank, const SharedLine& line,
                             const Contention& contention) {
  const std::vector<OffsetRun> runs = fold_offsets(line.offsets);
  std::vector<const OffsetRun*> shown;
  shown.reserve(runs.size());
  for (const OffsetRun& run : runs) {
    shown.push_back(&run);
  }
  std::ranges::stable_sort(shown, std::greater(),
                           [](const OffsetRun* run) { return run->all.sums.samples; });
  shown.resize(std::min(shown.size(), kMostOffsetsShown));
  std::ranges::sort(shown);

  table::Table table{.title = evidence_of(line),
                     .section = fmt::format("#{} {}  {}{}{}", rank, heading_of(line),
                                            cost_text(line.sums, contention),
                                            line.name.text.empty() ? "" : "  ", line.name.text),
                     .footer = line.advice,
                     .columns = columns_for_people(line, contention.code_keys),
                     .marks_rows = true};
  std::vector<table::Row> rows;
  std::uint64_t samples_left = line.sums.samples;
  for (const OffsetRun* run : shown) {
    OffsetRows(line, *run, contention.code_keys, rows).add_all();
    samples_left -= run->all.sums.samples;
  }
  if (shown.size() < runs.size()) {
    rows.push_back({.cells = std::vector<Cell>(table.columns.size()),
                    .remainder_of = runs.size() - shown.size()});
    const auto samples = std::ranges::find(table.columns, "samples", &table::Column::key);
    rows.back().cells[static_cast<std::size_t>(samples - table.columns.begin())] = samples_left;
  }
  table.set_rows(std::move(rows));
  return table;
}

}  // namespace memprof::c2c
