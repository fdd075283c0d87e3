#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include <fmt/format.h>

#include "memprof/base/text.h"
#include "memprof/symbols/jit_formats.h"
#include "memprof/symbols/locate.h"
#include "regular_file.h"
#include "text_lines.h"

// These files have no build id, and are named after a pid, which is soon used again. So one is
// believed only if it was written while the recorded program ran. The user vouches for a copy under
// --symfs, whose time of modification says nothing.
namespace memprof::symbols {
namespace {

constexpr std::int64_t kNsPerSecond = 1'000'000'000;
// Files are stamped by a clock that lags by up to one of the kernel's ticks.
constexpr std::int64_t kFileClockLagNs = 20'000'000;
constexpr const char* kUnreadableJitRemedy =
    "report as the user who ran the program, or pass --symfs with a copy";
constexpr const char* kStaleJitRemedy =
    "record again with the option that makes the runtime write it, or pass --symfs with a copy of "
    "the right one";

std::optional<std::uint64_t> last_number_after(std::string_view key, const std::string& path) {
  const std::string text = read_regular_file(path).value_or("");
  for (std::string_view line : text_lines(text)) {
    if (take_word(line) == key) {
      return parse_unsigned(line.substr(line.find_last_of(" \t") + 1));
    }
  }
  return std::nullopt;
}

// In the kernel's clock ticks since boot.
std::optional<std::uint64_t> start_of_process(const std::string& folder) {
  constexpr std::size_t kFieldAfterName = 19;
  const std::string text = read_regular_file(folder + "/stat").value_or("");
  const auto fields = split(std::string_view(text).substr(text.rfind(')') + 1), ' ');
  return fields.size() > kFieldAfterName ? parse_unsigned(fields[kFieldAfterName]) : std::nullopt;
}

class JitSearch {
 public:
  JitSearch(const RecordedJit& recorded, const SearchPaths& paths)
      : recorded_(recorded),
        paths_(paths),
        process_(under(paths.root, fmt::format("proc/{}", recorded.pid))) {
    if (recorded.from_this_machine) {
      allow_for_present_process();
    }
  }

  Located run() const {
    Located dump = recorded_.dump_path.empty() ? Located{} : find_dump();
    if (dump.binary && dump.cause.empty()) {
      return dump;
    }
    Located map = find_map();
    // .NET can give up on its jitdump at the second record, and go on with its map.
    if (dump.binary) {
      return map.binary && map.binary->functions().size() > 2 * dump.binary->functions().size()
                 ? map
                 : dump;
    }
    return map.binary || dump.cause.empty() ? map : dump;
  }

 private:
  struct Candidate {
    std::string path;
    bool is_vouched_for = false;
  };

  // Whatever has the pid now is either the recorded process or a later one. So is a later boot.
  void allow_for_present_process() {
    const auto boot_s = last_number_after("btime", under(paths_.root, "proc/stat"));
    if (!boot_s || !recorded_.recording_ended) {
      return;
    }
    const auto start = start_of_process(process_);
    const std::int64_t since =
        static_cast<std::int64_t>(*boot_s) * kNsPerSecond +
        static_cast<std::int64_t>(start.value_or(0)) * (kNsPerSecond / ::sysconf(_SC_CLK_TCK));
    if (FileTime(since / kNsPerSecond, since % kNsPerSecond) > *recorded_.recording_ended) {
      recorded_.ended_ns = std::min(recorded_.ended_ns.value_or(since), since);
    }
  }

  // `inside` is the path that the process itself knows, which differs in a container.
  std::vector<Candidate> candidates(const std::string& path, const std::string& inside) const {
    std::vector<Candidate> all;
    if (!paths_.symfs.empty()) {
      all.push_back({under(paths_.symfs, path), true});
      all.push_back({under(paths_.symfs, std::filesystem::path(path).filename().string()), true});
    }
    if (recorded_.from_this_machine) {
      // Only the process's owner may look through its root, and not seeing in is no fault.
      if (std::string own = under(process_ + "/root", inside); !why_unreadable(own)) {
        all.push_back({std::move(own)});
      }
      all.push_back({under(paths_.root, path)});
    }
    std::erase_if(all, [](const Candidate& each) { return is_missing(each.path); });
    return all;
  }

  static Located from_another_process(const std::string& path, bool is_earlier) {
    return {
        .cause = fmt::format("{} was written {}, so it is that of another with the same pid", path,
                             is_earlier ? "before the process began" : "after the process ended"),
        .remedy = kStaleJitRemedy};
  }

  std::optional<Located> refusal_by_time(const Candidate& file) const {
    struct stat status{};
    if (file.is_vouched_for || ::stat(file.path.c_str(), &status) != 0) {
      return std::nullopt;
    }
    const std::int64_t written_ns =
        std::clamp<std::int64_t>(status.st_mtim.tv_sec, 0, INT64_MAX / kNsPerSecond / 2) *
            kNsPerSecond +
        status.st_mtim.tv_nsec;
    // Some file systems keep only seconds.
    const std::int64_t lag_ns = kFileClockLagNs + (status.st_mtim.tv_nsec == 0 ? kNsPerSecond : 0);
    const bool is_earlier = written_ns + lag_ns < recorded_.began_ns;
    if (is_earlier || written_ns > recorded_.ended_ns.value_or(written_ns)) {
      return from_another_process(file.path, is_earlier);
    }
    return std::nullopt;
  }

  // The first that gives names, or else the first reason.
  template <typename Read>
  static Located first_usable(const std::vector<Candidate>& files, Read read) {
    Located failure;
    for (const Candidate& file : files) {
      Located located = read(file);
      if (located.binary) {
        return located;
      }
      failure = failure.cause.empty() ? located : failure;
    }
    return failure;
  }

  Located find_map() const {
    const auto map_of = [](std::uint64_t pid) { return fmt::format("/tmp/perf-{}.map", pid); };
    const auto own_pid = last_number_after("NSpid:", process_ + "/status");
    return first_usable(candidates(map_of(recorded_.pid), map_of(own_pid.value_or(recorded_.pid))),
                        [this](const Candidate& file) { return read_map(file); });
  }

  Located read_map(const Candidate& file) const {
    if (auto refusal = refusal_by_time(file)) {
      return *refusal;
    }
    const std::optional<std::string> text = read_regular_file(file.path);
    if (!text) {
      return {.cause = unreadable_text_cause(file.path), .remedy = kUnreadableJitRemedy};
    }
    SymbolTable functions = parse_jit_map(*text);
    if (functions.size() == 0 && !trim(*text).empty()) {
      return {.cause = fmt::format("{} has no line of the form START SIZE NAME", file.path),
              .remedy = "check the option that makes the runtime write it"};
    }
    return {std::make_shared<const Binary>(SymbolTables{.functions = std::move(functions)})};
  }

  Located find_dump() const {
    const std::string& path = recorded_.dump_path;
    const std::vector<Candidate> files = candidates(path, path);
    if (files.empty()) {
      return {.cause = recorded_.from_this_machine ? path + " is missing"
                                                   : path + " may be on another machine",
              .remedy = "put a copy in a folder, and pass --symfs FOLDER"};
    }
    return first_usable(files, [this](const Candidate& file) { return read_dump(file); });
  }

  // Its own times are better evidence than the file's, and hold for a copy too.
  std::optional<Located> refusal_of_dump(const Candidate& file, const JitDump& dump) const {
    if (!recorded_.monotonic_life || !dump.has_monotonic_times) {
      return refusal_by_time(file);
    }
    const auto [began, ended] = *recorded_.monotonic_life;
    const bool is_earlier = dump.loads.front().time < began;
    if (is_earlier || dump.loads.front().time > ended) {
      return from_another_process(file.path, is_earlier);
    }
    return std::nullopt;
  }

  Located read_dump(const Candidate& file) const {
    const Descriptor opened = open_regular_file(file.path);
    struct stat status{};
    if (!opened || ::fstat(opened.get(), &status) != 0) {
      return {.cause = unreadable_text_cause(file.path), .remedy = kUnreadableJitRemedy};
    }
    JitDump dump = parse_jitdump(
        static_cast<std::uint64_t>(status.st_size), [&](std::uint64_t offset, std::size_t size) {
          std::vector<std::byte> bytes(size);
          const ssize_t count =
              ::pread(opened.get(), bytes.data(), size, static_cast<off_t>(offset));
          bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
          return bytes;
        });
    Located located;
    if (!dump.damage.empty() || dump.loads.empty()) {
      located.cause =
          fmt::format("{} {}", file.path, dump.damage.empty() ? "lists no code" : dump.damage);
      located.remedy = dump.lacks_later_loads
                           ? "record again"
                           : "a runtime may finish the file only as it exits, so report after that";
    }
    if (dump.loads.empty()) {
      return located;
    }
    if (auto refusal = refusal_of_dump(file, dump)) {
      return *refusal;
    }
    located.binary = std::make_shared<const Binary>(SymbolTables{.functions = dump.functions});
    located.jitdump = std::make_shared<const JitDump>(std::move(dump));
    return located;
  }

  RecordedJit recorded_;
  const SearchPaths& paths_;
  std::string process_;  // its folder in /proc
};

}  // namespace

Located locate_jit_code(const RecordedJit& process, const SearchPaths& paths) {
  return JitSearch(process, paths).run();
}

}  // namespace memprof::symbols
