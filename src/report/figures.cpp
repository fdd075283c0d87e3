#include "figures.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>
#include <utility>

#include <fmt/format.h>
#include <tsl/robin_map.h>

#include "address_grid.h"
#include "commentary.h"
#include "latency_bins.h"
#include "memprof/base/text.h"
#include "memprof/report/sample_pass.h"
#include "shares.h"

namespace memprof::report {
namespace {

using access::Access;
using access::NameId;

constexpr std::size_t kBandsInAllMaps = 20;
constexpr std::size_t kMostBands = 10;
constexpr double kLeastShareOfBand = 0.005;
constexpr double kShareOfTallBand = 0.1;
constexpr std::size_t kRowsInTallBand = 48;
constexpr std::size_t kRowsInBand = 12;
constexpr double kFewestColumns = 16;
constexpr double kMostColumns = 120;

// What the first pass learns of one event.
struct Survey {
  Totals all;
  Totals placed;  // those that have an address
  LatencyBins latencies;
  tsl::robin_map<NameId, Totals> objects;
  timeline::Range times = timeline::Range::inverted();

  void merge(const Survey& other) {
    all.add(other.all);
    placed.add(other.placed);
    latencies.merge(other.latencies);
    for (const auto& [name, totals] : other.objects) {
      objects[name].add(totals);
    }
    times.widen_to(other.times);
  }
};

struct Surveyor {
  const EventTables* events;
  std::vector<Survey> surveys;  // by table

  void add(KeyReader& reader, access::Batch batch) {
    std::array<std::uint64_t, access::kBatchSize> objects;
    reader.objects().names(batch, objects);
    for (std::size_t index = 0; index < batch.size(); ++index) {
      const Access& access = batch[index];
      Survey& survey = surveys[events->table_of_event[access.event]];
      survey.all.add({1, access.weight});
      survey.times.widen_to({access.time, access.time});
      if (access.weight != 0) {
        survey.latencies.add(reader.source(access.data_src).mem, access.weight);
      }
      if (access.addr != 0) {
        survey.placed.add({1, access.weight});
        survey.objects[static_cast<NameId>(objects[index])].add({1, access.weight});
      }
    }
  }
};

// One event's heat map while it is filled. It has no grids if there is to be none.
struct MapDraft {
  std::vector<NameId> objects;
  std::vector<AddressGrid> grids;  // one for each of the objects, and one for all others
  std::uint64_t start_ns = 0;
  std::uint64_t column_ns = 0;
  std::size_t columns = 0;
};

struct MapFiller {
  const EventTables* events;
  std::vector<MapDraft> drafts;  // by table

  void add(KeyReader& reader, access::Batch batch) {
    std::array<std::uint64_t, access::kBatchSize> objects;
    reader.objects().names(batch, objects);
    for (std::size_t index = 0; index < batch.size(); ++index) {
      const Access& access = batch[index];
      MapDraft& draft = drafts[events->table_of_event[access.event]];
      if (access.addr != 0 && !draft.grids.empty()) {
        const auto band = std::ranges::find(draft.objects, objects[index]) - draft.objects.begin();
        // The file may have changed since the first pass.
        const std::uint64_t column = std::min<std::uint64_t>(
            (access.time - draft.start_ns) / draft.column_ns, draft.columns - 1);
        draft.grids[static_cast<std::size_t>(band)].add(access.addr, column, access.weight);
      }
    }
  }
};

std::vector<Survey> survey_events(Analysis& analysis, const Filter& filter,
                                  const EventTables& events) {
  auto pass = run_pass(analysis, filter, Needs::kHistory, [&] {
    return Surveyor{&events, std::vector<Survey>(events.tables.size())};
  });
  std::vector<Survey> surveys = std::move(pass.workers.front().surveys);
  for (const Surveyor& worker : std::span(pass.workers).subspan(1)) {
    for (std::size_t table = 0; table < surveys.size(); ++table) {
      surveys[table].merge(worker.surveys[table]);
    }
  }
  return surveys;
}

MapDraft draft_map(const Survey& survey, timeline::Range times, std::size_t most_bands,
                   std::span<const std::uint32_t> name_ranks) {
  std::vector<std::pair<NameId, Totals>> objects(survey.objects.begin(), survey.objects.end());
  std::ranges::sort(objects, std::greater(), [&](const auto& object) {
    return std::tuple(larger_share(object.second, survey.all), ~name_ranks[object.first]);
  });
  // Few samples in many columns would be only dust.
  const double columns = std::clamp(2 * std::sqrt(static_cast<double>(survey.placed.samples)),
                                    kFewestColumns, kMostColumns);
  MapDraft draft{.start_ns = times.first, .columns = static_cast<std::size_t>(columns)};
  draft.column_ns = (times.last - times.first) / draft.columns + 1;
  for (const auto& [name, totals] : objects) {
    const double share = larger_share(totals, survey.all);
    if (draft.objects.size() == most_bands ||
        (share < kLeastShareOfBand && !draft.objects.empty())) {
      break;
    }
    draft.objects.push_back(name);
    draft.grids.emplace_back(share >= kShareOfTallBand ? kRowsInTallBand : kRowsInBand,
                             draft.columns);
  }
  draft.grids.emplace_back(1, draft.columns);
  return draft;
}

std::vector<MapDraft> fill_maps(Analysis& analysis, const Filter& filter, const EventTables& events,
                                const std::vector<MapDraft>& empty) {
  auto pass =
      run_pass(analysis, filter, Needs::kHistory, [&] { return MapFiller{&events, empty}; });
  std::vector<MapDraft> drafts = std::move(pass.workers.front().drafts);
  for (const MapFiller& worker : std::span(pass.workers).subspan(1)) {
    for (std::size_t table = 0; table < drafts.size(); ++table) {
      for (std::size_t band = 0; band < drafts[table].grids.size(); ++band) {
        drafts[table].grids[band].merge(worker.drafts[table].grids[band]);
      }
    }
  }
  return drafts;
}

std::string left_out_sentence(std::uint64_t shown, std::uint64_t all, std::string_view lacking) {
  return shown == all
             ? ""
             : fmt::format(" Left out: {} with no {}.", counted(all - shown, "sample"), lacking);
}

table::Figure latency_figure(const Survey& survey, Analysis& analysis) {
  const std::uint64_t timed = survey.latencies.samples();
  if (timed == 0) {
    return {"Latency", "These samples carry no latency."};
  }
  table::Histogram histogram = survey.latencies.histogram(analysis.names());
  histogram.unit = latency_unit(analysis.profile());
  return {"Latency",
          fmt::format("{}, in {}, on a logarithmic axis.{}", counted(timed, "timed sample"),
                      histogram.unit, left_out_sentence(timed, survey.all.samples, "latency")),
          std::move(histogram)};
}

table::Figure address_figure(const Survey& survey, const MapDraft& draft, Analysis& analysis) {
  const std::string title = "Addresses over time";
  if (draft.grids.empty()) {
    return {title, survey.placed.samples == 0 ? "These samples have no data addresses."
                                              : "These samples span no time."};
  }
  const SortKey& key = *parse_sort_keys("object").front();
  table::HeatMap map{latency_unit(analysis.profile()), draft.column_ns, draft.columns};
  const auto add_band = [&](const AddressGrid& grid, table::Cell object, Totals totals) {
    table::HeatMap::Band& band = map.bands.emplace_back(grid.band(survey.placed.weight != 0));
    band.object = std::move(object);
    band.sample_share = {ratio_of(totals.samples, survey.all.samples)};
    band.latency_share = {ratio_of(totals.weight, survey.all.weight)};
  };
  Totals others = survey.placed;
  for (std::size_t index = 0; index < draft.objects.size(); ++index) {
    const Totals totals = survey.objects.at(draft.objects[index]);
    add_band(draft.grids[index], key.cell(draft.objects[index], analysis.names()), totals);
    others = {others.samples - totals.samples, others.weight - totals.weight};
  }
  if (const std::size_t count = survey.objects.size() - draft.objects.size(); count != 0) {
    add_band(draft.grids.back(), table::Unnamed{counted(count, "other object")}, others);
  }
  return {title,
          fmt::format(
              "A band for each object. Addresses rise downwards, and a notch on the left stands "
              "for a range with no samples. Processes that use the same address share a row.{}",
              left_out_sentence(survey.placed.samples, survey.all.samples, "address")),
          std::move(map)};
}

}  // namespace

std::vector<std::optional<EventFigures>> make_figures(Analysis& analysis, const Filter& filter,
                                                      const EventTables& events,
                                                      std::span<const std::uint32_t> wanted) {
  const std::vector<Survey> surveys = survey_events(analysis, filter, events);
  // All maps have one time axis.
  timeline::Range times = timeline::Range::inverted();
  for (const std::uint32_t table : wanted) {
    times.widen_to(surveys[table].times);
  }
  const std::vector<std::uint32_t> name_ranks = analysis.names().ranks();
  std::vector<MapDraft> drafts(surveys.size());
  bool has_map = false;
  for (const std::uint32_t table : wanted) {
    if (surveys[table].placed.samples != 0 && times.first < times.last) {
      const auto bands = std::clamp<std::size_t>(kBandsInAllMaps / wanted.size(), 1, kMostBands);
      drafts[table] = draft_map(surveys[table], times, bands, name_ranks);
      has_map = true;
    }
  }
  if (has_map) {
    drafts = fill_maps(analysis, filter, events, drafts);
  }
  std::vector<std::optional<EventFigures>> figures(surveys.size());
  for (const std::uint32_t table : wanted) {
    figures[table] = {latency_figure(surveys[table], analysis),
                      address_figure(surveys[table], drafts[table], analysis)};
  }
  return figures;
}

}  // namespace memprof::report
