// The input is a perf.data file, so `memprof report -i FINDING` replays a finding. Any exception
// but Error is one.

#include <algorithm>
#include <array>
#include <sstream>
#include <string_view>

#include "memprof/base/error.h"
#include "memprof/render/render.h"
#include "memprof/report/listing.h"
#include "memprof/report/report.h"
#include "require.h"
#include "support/temp_dir.h"

namespace memprof::fuzz {
namespace {

constexpr std::size_t kBlockSize = 1024;  // so that small inputs have several blocks
constexpr std::size_t kTerminalWidth = 100;
constexpr std::uint64_t kMostListed = 200;
constexpr std::array kFormats{render::Format::kText, render::Format::kJson, render::Format::kCsv};

// The input's last byte chooses the view, so that the fuzzer can steer it. "" is the overview.
constexpr auto kViews = std::to_array<std::string_view>({
    "",
    "mem,op,snoop,tlb,locked,blocked",
    "sym,dso,insn,srcline",
    "symbol_daddr,dso_daddr,daddr",
    "dcacheline,page,phys_daddr,data_page_size,node",
    "comm,pid,tid,cpu,socket",
    "time,local_weight,local_ins_lat",
});

report::ReportOptions options_for(std::uint8_t choice) {
  report::ReportOptions options;
  if (const std::string_view keys = kViews.at((choice & 7U) % kViews.size()); !keys.empty()) {
    options.keys = report::parse_sort_keys(keys);
  }
  options.for_people = (choice & 8U) == 0;
  options.merge_hybrid = (choice & 16U) != 0;
  if ((choice & 32U) != 0) {
    options.filter.times = report::parse_time_ranges("10%-90%");
  }
  if ((choice & 64U) != 0) {
    options.filter.types = abi::AccessTypes::kLoads;
    options.filter.comms = {"app"};
  }
  return options;
}

bool is_safe_for_a_terminal(std::string_view text) {
  return std::ranges::none_of(text, [](unsigned char byte) {
    return byte < ' ' && byte != '\n' && byte != '\r' && byte != '\t';
  });
}

void analyse(const std::string& path, const std::string& empty_folder, std::uint8_t choice) {
  access::Profile profile(path, {}, kBlockSize);
  // The seeds' host name, so that the search for binaries takes them for this machine's.
  const access::SymbolSearch search{.paths = {.perf_cache = empty_folder, .root = empty_folder},
                                    .hostname = "recorded"};
  report::Analysis analysis(profile, search, 1);
  const report::ReportOptions options = options_for(choice);
  const table::Document document = report::make_report(analysis, options);

  std::ostringstream out;
  for (const render::Format format : kFormats) {
    if (options.for_people == (format == render::Format::kText)) {
      render::write_document(out, document, format, kTerminalWidth);
    }
  }
  report::list_samples(analysis, options.filter, kMostListed, [&](const table::Table& rows) {
    render::write_lines(out, rows, kFormats.at(choice % kFormats.size()), true);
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
