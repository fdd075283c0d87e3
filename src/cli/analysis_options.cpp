#include "analysis_options.h"

#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <iterator>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "memprof/base/error.h"
#include "memprof/base/parallel.h"
#include "memprof/host/system_files.h"
#include "memprof/query/ranking.h"
#include "option_values.h"

namespace memprof::cli {
namespace {

constexpr unsigned kMostJobs = 256;
// Each worker has tables of its own, and beyond this many they cost more than they save.
constexpr unsigned kMostJobsByDefault = 8;

// An option that may be repeated, each use adding to the values that `key` may have.
template <typename Parse>
Option values_option(std::string names, std::string placeholder, std::string help,
                     query::Filter& filter, std::string_view key, std::string_view phrase,
                     Parse parse) {
  const std::string name = names.substr(0, names.find(','));
  auto add = [=, &filter](const std::string& text) {
    query::Condition condition{&query::sort_key(key), phrase};
    // A range of CPUs may well have some with no sample.
    condition.is_checked = condition.key->kind == query::ValueKind::kName;
    for (const auto& value : parse(name, text)) {
      condition.typed.push_back(fmt::to_string(value));
    }
    if (condition.typed.empty()) {
      throw UsageError(fmt::format("{} has an empty value", name), "give one, or leave it out");
    }
    filter.add(std::move(condition));
  };
  return {std::move(names), std::move(placeholder), std::move(help), std::move(add)};
}

std::vector<Option> filter_options(query::Filter& filter) {
  using Text = const std::string&;
  const auto names = [](std::string_view, std::string_view text) {
    return query::split_names(text);
  };
  return {
      {"-t,--type",
       "TYPE",
       "Only load, store or ldst samples",
       [&filter](Text text) { filter.types = abi::parse_access_types(text); },
       {"load", "store", "ldst"}},
      values_option("--pid", "PID,...", "Only these processes", filter, "pid", "process",
                    parse_task_ids),
      values_option("--tid", "TID,...", "Only these threads", filter, "tid", "thread",
                    parse_task_ids),
      values_option("--comms", "NAME,...", "Only threads with these names", filter, "comm",
                    "threads named", names),
      values_option("--dsos", "NAME,...", "Only code in these binaries", filter, "dso", "code in",
                    names),
      values_option("--symbols", "NAME,...", "Only code in these functions", filter, "sym",
                    "code in", names),
      values_option("-C,--cpu", "CPUS", "Only these CPUs, such as 0-3,8", filter, "cpu", "CPU",
                    parse_cpus),
      {"--time", "RANGE",
       "Only START,STOP in seconds as 'script' prints them, or a part such as 50%-100%",
       [&filter](Text text) {
         std::ranges::move(query::parse_time_ranges(text), std::back_inserter(filter.times));
       }},
      {"--where", "KEY=VALUE", "Only samples with this value of a sort key; may be repeated",
       [&filter](Text text) { filter.add(query::parse_condition(text)); }},
  };
}

void check_readable(const std::string& option, const std::string& path, bool folder) {
  if (path.empty()) {
    return;
  }
  std::error_code ignored;
  const bool readable = ::access(path.c_str(), folder ? X_OK : R_OK) == 0;
  if (!readable || std::filesystem::is_directory(path, ignored) != folder) {
    throw file_error(fmt::format("use {} for {}", path, option), !readable ? errno
                                                                 : folder  ? ENOTDIR
                                                                           : EISDIR);
  }
}

}  // namespace

std::vector<Option> AnalysisOptions::options(std::vector<Option> own, Recordings recordings) {
  std::vector<Option> all;
  if (recordings == Recordings::kOne) {
    all.push_back(text_option("-i,--input", "FILE",
                              "The recording; perf.data by default, and - for a pipe", input));
  }
  std::ranges::move(own, std::back_inserter(all));
  std::ranges::move(filter_options(filter), std::back_inserter(all));
  all.insert(all.end(),
             {
                 output.format_option(),
                 output.file_option(),
                 {"-j,--jobs", "N", "Threads to use; the output is the same for any number",
                  [this](const std::string& text) {
                    jobs = static_cast<unsigned>(parse_number("-j", text, 1, kMostJobs));
                  }},
                 text_option("--symfs", "DIR", "Look for binaries under DIR", search_paths.symfs),
                 flag_option("--debuginfod",
                             "Fetch missing debug files from the servers in DEBUGINFOD_URLS",
                             search_paths.use_debuginfod),
             });
  if (recordings == Recordings::kOne) {
    all.push_back(
        flag_option("--kept-binaries",
                    "For a binary that has since been rebuilt, use the copy that record kept",
                    search_paths.use_kept_binaries));
  }
  all.insert(
      all.end(),
      {
          text_option("--kallsyms", "FILE", "Take kernel symbols from this copy of /proc/kallsyms",
                      search_paths.kallsyms),
          text_option("-k,--vmlinux", "FILE", "Take kernel symbols and lines from this image",
                      search_paths.vmlinux),
          // perf's habits, which change nothing here.
          {"--stdio,-n,--show-nr-samples,-f,--force", "", "", [](const std::string& /*value*/) {}},
      });
  return all;
}

Option AnalysisOptions::limit_option(std::string help) {
  return {"--limit", "N", std::move(help), [this](const std::string& text) {
            const std::uint64_t rows = parse_number("--limit", text);
            limit = rows == 0 ? query::kAllRows : rows;
          }};
}

Option AnalysisOptions::source_dir_option() {
  return {"--source-dir", "DIR", "Look for source files under DIR first; may be repeated",
          [this](const std::string& folder) { source_dirs.push_back(folder); }};
}

Option sort_option(std::string_view purpose, query::SortKeys& keys) {
  std::vector<std::string> names;
  for (const query::SortKey& key : query::all_sort_keys()) {
    names.emplace_back(key.name);
  }
  return {"-s,--sort", "KEYS", fmt::format("{}: {}", purpose, fmt::join(names, " ")),
          [&keys](const std::string& text) { keys = query::parse_sort_keys(text); }, names};
}

void AnalysisOptions::check_paths() const {
  check_readable("--symfs", search_paths.symfs, true);
  for (const std::string& folder : source_dirs) {
    check_readable("--source-dir", folder, true);
  }
  check_readable("--kallsyms", search_paths.kallsyms, false);
  check_readable("--vmlinux", search_paths.vmlinux, false);
  if (search_paths.use_debuginfod) {
    symbols::require_debuginfod();
  }
  std::error_code ignored;
  if (std::filesystem::equivalent(input == "-" ? "/dev/stdin" : input, output.file(), ignored)) {
    throw UsageError(fmt::format("-o {} would overwrite the recording", output.file()),
                     "write to another file");
  }
}

unsigned AnalysisOptions::workers() const {
  return jobs.value_or(std::min(usable_cpu_count(), kMostJobsByDefault));
}

std::optional<symbols::FileTime> AnalysisOptions::recording_modified() const {
  struct stat status{};
  const bool dated =
      ::stat(input == "-" ? "/dev/stdin" : input.c_str(), &status) == 0 && S_ISREG(status.st_mode);
  return dated ? std::optional(symbols::FileTime{status.st_mtim.tv_sec, status.st_mtim.tv_nsec})
               : std::nullopt;
}

access::SymbolSearch AnalysisOptions::symbol_search(const Context& context) const {
  utsname names{};
  ::uname(&names);
  return {
      .paths = search_paths,
      .hostname = names.nodename,
      .kernel_release = names.release,
      .boot_id = host::read_text(context.machine.proc() / "sys/kernel/random/boot_id").value_or(""),
      .recording_modified = recording_modified(),
      .cache = binaries};
}

}  // namespace memprof::cli
