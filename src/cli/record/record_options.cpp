#include "record_options.h"

#include <unistd.h>

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "memprof/backend/choice.h"
#include "memprof/base/error.h"
#include "memprof/base/text.h"
#include "memprof/capture/preparation.h"
#include "option_values.h"

namespace memprof::cli {
namespace {

void set_call_graph(std::string_view text, backend::Request& request) {
  constexpr std::uint64_t kWord = 8;
  constexpr std::string_view kWithSize = "dwarf,";
  request.call_chains = true;
  if (text == "fp") {
    request.stack_bytes = 0;
  } else if (text.starts_with(kWithSize)) {
    const std::uint64_t bytes =
        parse_number("--call-graph's size", std::string(text.substr(kWithSize.size())), 1,
                     backend::kMostStackBytes);
    request.stack_bytes = static_cast<std::uint32_t>((bytes + kWord - 1) / kWord * kWord);
  } else if (text != "dwarf") {
    throw UsageError(fmt::format("memprof cannot record call stacks by '{}'", text),
                     "give -g, which needs no frame pointers; or fp, dwarf or dwarf,BYTES");
  }
}

// The kernel refuses a period or a frequency with its top bit set.
constexpr std::uint64_t kLargestRate = std::numeric_limits<std::int64_t>::max();
constexpr std::uint64_t kLongestDelayMs = std::numeric_limits<std::int32_t>::max();

void add_task_ids(std::string_view option, std::string_view text, std::vector<pid_t>& ids) {
  for (const std::uint32_t id : parse_task_ids(option, text)) {
    ids.push_back(static_cast<pid_t>(id));
  }
}

// In `perf mem record`, -p asks for physical addresses.
void add_pids(const std::string& text, std::vector<pid_t>& pids) {
  if (text.find_first_of("0123456789") == std::string::npos) {
    throw UsageError(fmt::format("-p takes process ids, and '{}' is not one", text),
                     "give ids such as 412,977; for physical addresses, use --phys-data");
  }
  add_task_ids("-p", text, pids);
}

Option backend_option(backend::Request& request) {
  const std::vector<std::string> names = backend::backend_choices();
  return {"--backend", "NAME",
          fmt::format("auto (the default), {} or {}. Only auto falls back",
                      fmt::join(names.begin() + 1, names.end() - 1, ", "), names.back()),
          [&request](const std::string& text) { request.backend = to_lower(trim(text)); }, names};
}

Option ldlat_option(std::string name, std::string help, backend::Request& request) {
  return {std::move(name), "CYCLES", std::move(help),
          [&](const std::string& text) { request.ldlat_cycles = parse_number("--ldlat", text); }};
}

std::vector<Option> what_to_sample(RecordOptions& options) {
  backend::Request& request = options.request;
  using Text = const std::string&;
  return {
      {"-t,--type",
       "TYPE",
       "Accesses to sample: load, store, or ldst for both (the default)",
       [&](Text text) { request.types = abi::parse_access_types(text); },
       {"load", "store", "ldst"}},
      backend_option(request),
      {"-e,--event", "EVENT", "Sample this event in place of the backend's own",
       [&](Text text) { request.events.push_back(text); }},
      {"-F,--freq", "HZ", "Samples a second for each thread, or max",
       [&](Text text) {
         options.fastest = text == "max";
         if (!options.fastest && parse_unsigned(trim(text)).value_or(0) == 0) {
           throw UsageError(fmt::format("-F cannot be '{}'", text),
                            "give a whole number, 1 or more, or max");
         }
         request.frequency_hz =
             options.fastest ? kLargestRate : parse_number("-F", text, 1, kLargestRate);
       }},
      {"-c,--count", "PERIOD", "Events between samples; nanoseconds for the timer and the probe",
       [&](Text text) { request.period = parse_number("-c", text, 1, kLargestRate); }},
      ldlat_option("--ldlat", "Sample only loads that take longer than this", request),
      flag_option("-g", "Record call stacks; frame pointers are not needed", request.call_chains),
      {"--call-graph", "METHOD",
       "dwarf[,BYTES] is -g, with that much of each stack; fp follows only frame pointers",
       [&](Text text) { set_call_graph(text, request); }},
      flag_option("-U,--all-user", "Sample user code only", options.all_user),
      flag_option("-K,--all-kernel", "Sample kernel code only", options.all_kernel),
      flag_option("--phys-data", "Record physical addresses", request.physical_addresses),
      flag_option("--data-page-size", "Record the size of each sample's data page",
                  request.data_page_size)};
}

std::vector<Option> where_to_sample(RecordOptions& options) {
  using Text = const std::string&;
  return {
      {"-p,--pid", "PID,...", "Attach to these processes",
       [&](Text text) { add_pids(text, options.pids); }},
      flag_option("--children", "With -p, also sample the processes that already descend from them",
                  options.children),
      {"--tid", "TID,...", "Attach to these threads only",
       [&](Text text) { add_task_ids("--tid", text, options.tids); }},
      flag_option("-a,--all-cpus", "Sample everything, on every CPU", options.all_cpus),
      {"-C,--cpu", "CPUS", "Sample everything on these CPUs, such as 0-3,8",
       [&](Text text) { options.request.cpus = parse_cpus("-C", text); }},
      {"-D,--delay", "MS", "Start sampling after this many milliseconds", [&](Text text) {
         options.delay = std::chrono::milliseconds(parse_number("-D", text, 0, kLongestDelayMs));
       }}};
}

std::vector<Option> how_to_record(RecordOptions& options) {
  using Text = const std::string&;
  return {
      text_option("-o,--output", "FILE",
                  "Write here, not to perf.data; - is standard output. An existing file becomes "
                  "FILE.old",
                  options.file),
      flag_option("-z,--compress", "Compress the recording with zstd", options.compress),
      {"-m,--mmap-pages", "SIZE",
       "Each CPU's buffer, in pages or as 4M. A second size, after a comma, is for Arm SPE's trace",
       [&](Text text) {
         options.rings =
             capture::parse_ring_request(text, static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE)));
       }},
      options.table_folders.option(),
      {"--no-heap", "", "Track no allocations", [&](Text) { options.request.track_heap = false; }},
      {"--all-allocations", "", "Skip no short-lived allocation, whatever that costs",
       [&](Text) { options.request.all_allocations = true; }},
      {"--no-inject", "", "Load nothing into the program: no probe backend, no heap names",
       [&](Text) { options.request.inject = false; }},
      flag_option("-N,--no-buildid-cache",
                  "Keep no copy of the program for diff to name it by after a rebuild",
                  options.keeps_no_binaries),
      flag_option("-q,--quiet", "Print only errors and warnings", options.quiet),
      flag_option("-v,--verbose", "Also say why the backend was chosen, and how it sampled",
                  options.verbose),
      flag_option("--dry-run", "Print the events that would be opened, and run nothing",
                  options.dry_run),
      {"--format", "FORMAT", "Of --dry-run: text (the default), json or csv",
       [&](Text text) {
         options.plan_output.format_option().apply(text);
         options.has_format = true;
       },
       options.plan_output.format_option().choices}};
}

void refuse_both(bool both_given, std::string_view first, std::string_view second) {
  if (both_given) {
    throw UsageError(fmt::format("{} and {} cannot be used together", first, second),
                     "choose one of them");
  }
}

}  // namespace

std::vector<Option> RecordOptions::declare() {
  std::vector<Option> all;
  for (const auto group : {what_to_sample, where_to_sample, how_to_record}) {
    std::ranges::move(group(*this), std::back_inserter(all));
  }
  return all;
}

std::vector<Option> RecordOptions::declare_c2c_spellings() {
  return {flag_option("-u", "", all_user), flag_option("-k", "", all_kernel),
          ldlat_option("-l", "", request)};
}

void RecordOptions::complete(const std::vector<std::string>& operands) {
  command = operands;
  const bool attaches = !pids.empty() || !tids.empty();
  refuse_both(attaches && all_cpus, "-a", pids.empty() ? "--tid" : "-p");
  refuse_both(request.frequency_hz && request.period, "-F", "-c");
  refuse_both(all_user && all_kernel, "--all-user", "--all-kernel");
  if (children && pids.empty()) {
    throw UsageError(
        "--children applies only to -p",
        "give -p PID; the children of a command that memprof starts are always sampled");
  }
  if (has_format && !dry_run) {
    throw UsageError("--format applies only to --dry-run: a recording is always perf.data",
                     "give --format to 'memprof report'");
  }

  if (attaches) {
    request.target = backend::Target::kAttached;
  } else if (all_cpus || request.cpus) {
    request.target = backend::Target::kCpuWide;
  } else if (command.empty() && !dry_run) {
    throw UsageError("there is nothing to record",
                     "name a command (memprof record -- ./program), or attach with -p PID or -a");
  }
  if (all_user || all_kernel) {
    request.scope = all_user ? backend::Scope::kUserOnly : backend::Scope::kKernelOnly;
  }
  request.inherit = tids.empty() || !pids.empty();
  request.delayed = delay.count() > 0;
}

backend::Request RecordOptions::request_for(const backend::Machine& machine) const {
  backend::Request fitted = request;
  if (fastest) {
    fitted.frequency_hz = machine.max_sample_rate_hz;
  }
  if (request.target == backend::Target::kLaunched && request.inject) {
    fitted.command_obstacle = capture::agent_obstacle(command, fitted.insists_on_agent());
    if (!fitted.command_obstacle) {
      fitted.command_obstacle = capture::agent_obstacle(other_command, fitted.insists_on_agent());
    }
  }
  return fitted;
}

std::string RecordOptions::target_text() const {
  if (request.target == backend::Target::kLaunched) {
    return fmt::to_string(fmt::join(command, " "));
  }
  std::vector<std::string> parts;
  if (!pids.empty()) {
    parts.push_back(
        fmt::format("pid {}{}", fmt::join(pids, ","), children ? " with children" : ""));
  }
  if (!tids.empty()) {
    parts.push_back(fmt::format("thread {}", fmt::join(tids, ",")));
  }
  const std::string tasks = fmt::to_string(fmt::join(parts, " and "));
  if (!request.cpus) {
    return tasks.empty() ? "all CPUs" : tasks;
  }
  return fmt::format("{}{}CPU {}", tasks, tasks.empty() ? "" : " on ",
                     cpu_list_text(*request.cpus));
}

}  // namespace memprof::cli
