#pragma once

#include <algorithm>
#include <iterator>

#include "end_to_end/record_fixture.h"
#include "memprof/channel/records.h"

namespace memprof::test {

// `memprof record` with the probe backend. Skips where that cannot run.
class RecordProbe : public Record {
 protected:
  void SetUp() override { SKIP_WITHOUT_PROBE(); }

  static Words probe_line(Words arguments) {
    arguments.insert(arguments.begin(), {memprof_path(), "record", "--backend", "probe"});
    return arguments;
  }
  Outcome probe(const Words& arguments) const {
    return run_program(probe_line(arguments), folder.path());
  }
  // In `script`, "$@" is the record command with `arguments`.
  Outcome probe_shell(const std::string& script, const Words& arguments = {}) const {
    Words line = probe_line(arguments);
    line.insert(line.begin(), {"bash", "-o", "pipefail", "-c", script, "bash"});
    return run_program(line, folder.path());
  }
  std::string report(Words arguments) const {
    arguments.insert(arguments.begin(), "report");
    return memprof(arguments, folder.path()).out;
  }

  static std::vector<abi::Sample> samples_of(const RecordedFile& file, std::uint64_t event_id) {
    std::vector<abi::Sample> found;
    std::ranges::copy_if(file.samples, std::back_inserter(found),
                         [&](const abi::Sample& sample) { return sample.id == event_id; });
    return found;
  }
  static std::vector<abi::Sample> accesses(const RecordedFile& file) {
    return samples_of(file, channel::kAccessEventId);
  }
  static std::vector<abi::Sample> ticks(const RecordedFile& file) {
    return samples_of(file, channel::kTickEventId);
  }

  // Copies memprof as an installation would lay it out, for any user to run. Gives the program.
  std::string install(const std::string& prefix) const {
    namespace fs = std::filesystem;
    const fs::path built = fs::canonical(memprof_path()).parent_path().parent_path();
    for (const fs::path file : {"bin/memprof", "lib/memprof/libmemprof-agent.so"}) {
      fs::create_directories(folder.path() / prefix / file.parent_path());
      fs::copy(built / file, folder.path() / prefix / file);
    }
    fs::permissions(folder.path(), fs::perms::all);
    for (const auto& entry : fs::recursive_directory_iterator(folder.path())) {
      fs::permissions(entry, fs::perms{0755});
    }
    return folder / (prefix + "/bin/memprof");
  }
};

}  // namespace memprof::test
