#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include "analysis_options.h"
#include "commands.h"
#include "memprof/base/error.h"
#include "memprof/base/text.h"
#include "memprof/views/c2c/document.h"
#include "memprof/views/c2c/statistics.h"
#include "open_recording.h"
#include "option_values.h"

namespace memprof::cli {
namespace {

constexpr std::uint64_t kLinesInText = 10;

c2c::RankBy parse_ranking(const std::string& text) {
  constexpr auto kRankings =
      std::to_array<std::pair<std::string_view, c2c::RankBy>>({{"tot", c2c::RankBy::kHitm},
                                                               {"lcl", c2c::RankBy::kLocalHitm},
                                                               {"rmt", c2c::RankBy::kRemoteHitm},
                                                               {"peer", c2c::RankBy::kPeer}});
  for (const auto& [name, ranking] : kRankings) {
    if (text == name) {
      return ranking;
    }
  }
  throw UsageError(fmt::format("--display cannot be '{}'", text), "give tot, lcl, rmt or peer");
}

c2c::CodeKeys parse_code_keys(const std::string& text) {
  using Key = std::pair<std::string_view, bool c2c::CodeKeys::*>;
  constexpr auto kKeys = std::to_array<Key>({{"pid", &c2c::CodeKeys::pid},
                                             {"tid", &c2c::CodeKeys::tid},
                                             {"iaddr", &c2c::CodeKeys::instruction},
                                             {"dso", &c2c::CodeKeys::binary}});
  c2c::CodeKeys keys;
  for (const std::string_view name : split(text, ',')) {
    const auto* const key = std::ranges::find(kKeys, name, &Key::first);
    if (key == kKeys.end()) {
      throw UsageError(fmt::format("--coalesce has no key '{}'", name),
                       "give any of pid, tid, iaddr and dso");
    }
    keys.*key->second = true;
  }
  return keys;
}

class C2cCommand final : public Command {
 public:
  CommandHelp help() const override {
    return {.name = "c2c",
            .summary = "Find contended cache lines, and say whether the sharing is false or true",
            .examples =
                "  memprof c2c record -- ./program   the same as 'memprof record'\n"
                "  memprof c2c                       the worst lines; also 'memprof c2c report'\n"
                "  memprof c2c --format json         every line, with thread ids",
            .operand_choices = {"record", "report"}};
  }

  std::unique_ptr<Command> subcommand(std::string_view name) const override {
    if (name == "record") {
      return c2c_record_command();
    }
    return name == "report" ? c2c_command() : nullptr;
  }

  std::vector<Option> options() override {
    using Text = const std::string&;
    const auto already_so = [](Text /*value*/) {};
    return shared_.options({
        shared_.limit_option("Show N lines; 0 shows all"),
        {"--percent-limit", "P", "Leave out the lines below P percent",
         [this](Text text) { least_percent_ = parse_percent("--percent-limit", text); }},
        flag_option("--double-cl",
                    "Judge aligned pairs of lines, which a prefetcher may move together",
                    c2c_.pair_lines),
        flag_option("--show-all", "Also show the lines that threads share without contending",
                    c2c_.show_all),
        {"-d,--display",
         "SNOOPS",
         "Rank by tot, lcl or rmt HITM, or by peer snoops, not by wait",
         [this](Text text) { c2c_.ranking = parse_ranking(text); },
         {"tot", "lcl", "rmt", "peer"}},
        flag_option("--stats", "Print only the summary counts of perf c2c", statistics_),
        {"-c,--coalesce",
         "KEYS",
         "Give the code at an offset a row for each pid, tid, iaddr or dso",
         [this](Text text) { c2c_.code_keys = parse_code_keys(text); },
         {"pid", "tid", "iaddr", "dso"}},
        // perf's habits: source lines are cheap, and a file gets whole names.
        {"-N,--node-info,--full-symbols,--no-source", "", "", already_so},
    });
  }

  int run(const std::vector<std::string>& /*operands*/, Context& context) override {
    shared_.check_paths();
    OpenRecording recording(shared_, context);
    query::Query& query = recording.query();
    const render::Format format = shared_.output.format();
    recording.write(
        statistics_ ? c2c::make_statistics(query, c2c_.pair_lines, format == render::Format::kJson)
                    : judge_lines(query, format));
    return 0;
  }

 private:
  table::Document judge_lines(query::Query& query, render::Format format) {
    const bool is_short = format == render::Format::kText && !least_percent_;
    c2c_.limits = {shared_.limit.value_or(is_short ? kLinesInText : query::kAllRows),
                   least_percent_.value_or(0)};
    c2c_.most_doubtful_lines = shared_.limit.value_or(c2c_.most_doubtful_lines);
    c2c::Contention contention;
    c2c::find_contention(query, c2c_,
                         [&](c2c::Contention found) { contention = std::move(found); });
    query.run();
    return c2c::make_document(query.profile(), std::move(contention),
                              format == render::Format::kText   ? c2c::DocumentForm::kForPeople
                              : format == render::Format::kJson ? c2c::DocumentForm::kNested
                                                                : c2c::DocumentForm::kFlat);
  }

  AnalysisOptions shared_;
  c2c::Options c2c_;
  std::optional<double> least_percent_;
  bool statistics_ = false;
};

}  // namespace

std::unique_ptr<Command> c2c_command() { return std::make_unique<C2cCommand>(); }

}  // namespace memprof::cli
