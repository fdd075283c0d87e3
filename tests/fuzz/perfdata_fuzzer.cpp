// The input is a perf.data file, so memprof itself can open a finding. Any exception but Error is
// one.

#include <algorithm>
#include <array>
#include <sstream>
#include <string_view>
#include <utility>

#include "memprof/base/error.h"
#include "memprof/render/lines.h"
#include "memprof/render/render.h"
#include "memprof/views/advise.h"
#include "memprof/views/c2c/document.h"
#include "memprof/views/c2c/statistics.h"
#include "memprof/views/diff/diff.h"
#include "memprof/views/layout.h"
#include "memprof/views/page.h"
#include "memprof/views/report.h"
#include "memprof/views/script.h"
#include "memprof/views/stacks.h"
#include "perfdata_inputs.h"
#include "require.h"
#include "support/temp_dir.h"

namespace memprof::fuzz {
namespace {

constexpr std::size_t kBlockSize = 1024;  // so that small inputs have several blocks
constexpr std::size_t kTerminalWidth = 100;
constexpr std::uint64_t kMostListed = 200;
constexpr std::array kFormats{&render::Format::kText, &render::Format::kJson,
                              &render::Format::kCsv};

// The input's last byte chooses the view with its low half, so that the fuzzer can steer it, and
// options with its high half. These are the views that are plain reports; "" is the overview.
constexpr auto kReportKeys = std::to_array<std::string_view>({
    "",
    "mem,op,snoop,tlb,locked,blocked",
    "sym,dso,insn,srcline",
    "symbol_daddr,dso_daddr,daddr",
    "dcacheline,page,phys_daddr,data_page_size,node",
    "comm,pid,tid,cpu,socket",
    "time,local_weight,local_ins_lat",
    "object,site",
    "field,type,typeoff",
});
enum View : std::uint8_t {
  kLayouts = kReportKeys.size(),
  kContention,
  kAllSharing,
  kSharingStatistics,
  kDiff,
  kPage,
  kStacks,
};
static_assert(kStacks + 1 == kViewCount);

views::ReportOptions options_for(std::uint8_t choice) {
  views::ReportOptions options;
  if (const std::size_t view = choice % kViewCount; view != 0 && view < kReportKeys.size()) {
    options.keys = query::parse_sort_keys(kReportKeys.at(view));
  }
  options.audience = (choice & 16U) == 0 ? table::Audience::kPeople : table::Audience::kPrograms;
  options.merge_hybrid = (choice & 32U) != 0;
  return options;
}

query::Filter filter_for(std::uint8_t choice) {
  query::Filter filter;
  if ((choice & 64U) != 0) {
    filter.times = query::parse_time_ranges("10%-90%");
  }
  if ((choice & 128U) != 0) {
    filter.types = abi::AccessTypes::kLoads;
    filter.add(query::parse_condition("comm=app"));
  }
  return filter;
}

void write_tables(std::ostream& out, const table::Document& document, bool for_people) {
  for (const render::Format* format : kFormats) {
    if (for_people == (*format == render::Format::kText)) {
      render::write_document(out, document, *format, kTerminalWidth);
    }
  }
}

void write_contention(std::ostream& out, query::Query& query, bool show_all) {
  c2c::Contention contention;
  c2c::find_contention(query, {.pair_lines = show_all, .show_all = show_all},
                       [&](c2c::Contention found) { contention = std::move(found); });
  query.run();
  for (const auto& [shape, format] :
       {std::pair(c2c::DocumentForm::kForPeople, render::Format::kText),
        {c2c::DocumentForm::kNested, render::Format::kJson},
        {c2c::DocumentForm::kFlat, render::Format::kCsv}}) {
    render::write_document(out, c2c::make_document(query.profile(), contention, shape), format,
                           kTerminalWidth);
  }
}

void write_stacks(std::ostream& out, query::Query& query, views::ReportOptions options) {
  options.keys = query::parse_sort_keys("comm,sym,object");
  const table::StackProfile stacks = views::make_stack_profile(query, options, {});
  render::parse_format("folded", true).write_stacks(out, stacks);
  std::ostringstream binary;
  render::parse_format("pprof", true).write_stacks(binary, stacks);
}

bool is_safe_for_a_terminal(std::string_view text) {
  return std::ranges::none_of(text, [](unsigned char byte) {
    return byte < ' ' && byte != '\n' && byte != '\r' && byte != '\t';
  });
}

struct Opened {
  Opened(const std::string& path, const access::SymbolSearch& search)
      : profile(path, {}, kBlockSize), analysis(profile, search, 1) {}

  access::Profile profile;
  query::Analysis analysis;
};

void analyse(const std::string& path, const std::string& empty_folder, std::uint8_t choice) {
  // The seeds' host name, so that the search for binaries takes them for this machine's.
  const access::SymbolSearch search{.paths = {.symfs = seeds_program().parent_path(),
                                              .kept_binaries = empty_folder,
                                              .perf_cache = empty_folder,
                                              .root = empty_folder},
                                    .hostname = "recorded"};
  Opened input(path, search);
  query::Analysis& analysis = input.analysis;
  const views::ReportOptions options = options_for(choice);
  const bool for_people = options.audience == table::Audience::kPeople;
  query::Query query(analysis, filter_for(choice));

  std::ostringstream out;
  switch (const unsigned view = choice % kViewCount) {
    case kLayouts:
      write_tables(out, views::make_layouts(query, {.audience = options.audience}), for_people);
      break;
    case kContention:
    case kAllSharing:
      write_contention(out, query, view == kAllSharing);
      break;
    case kSharingStatistics: {
      write_tables(out, c2c::make_statistics(query, false, !for_people), for_people);
      break;
    }
    case kDiff: {
      Opened again(path, search);
      const diff::Options same{.keys = query::parse_sort_keys("sym,object"),
                               .fail_above = 0.01,
                               .fail_row_above = 0.01,
                               .for_people = for_people};
      query::Query query_again(again.analysis, query.filter());
      const diff::Comparison comparison = diff::compare(query, query_again, same);
      require(comparison.failures.empty(), "nothing grows between a recording and itself");
      write_tables(out, comparison.document, for_people);
      break;
    }
    case kPage:
      render::parse_format("html", true).write_page(out, views::make_page(query, options));
      break;
    case kStacks:
      write_stacks(out, query, options);
      break;
    default:
      write_tables(out, views::make_report(query, options), for_people);
  }
  write_tables(out, views::make_advice(query, options.audience, 0), for_people);
  const render::Format& format = *kFormats.at(choice % kFormats.size());
  views::list_samples(query, kMostListed, format.audience, [&](auto columns) {
    return views::LineOutput{render::LineFormatter(format, std::move(columns)),
                             [&](const std::string& text) { out << text; }};
  });
  analysis.warnings();
  require(is_safe_for_a_terminal(out.view()), "no control character is printed");
}

}  // namespace
}  // namespace memprof::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const memprof::test::TempDir inputs;
  static const memprof::test::TempDir empty;
  const std::string path = inputs.write("perf.data", {reinterpret_cast<const char*>(data), size});
  try {
    memprof::fuzz::analyse(path, empty.path(), size == 0 ? 0 : data[size - 1]);
  } catch (const memprof::Error& error) {
    memprof::fuzz::require(!error.remedy().empty(), "an error has a remedy");
  }
  // Some file systems flush a file that is overwritten, which is slow.
  std::filesystem::remove(path);
  return 0;
}
