#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "report/report_fixture.h"

namespace memprof::test {

class TypedProgram;

// Each would break out of some format that took it as it is.
inline constexpr auto kHostileNames = std::to_array<std::string_view>({
    "</td></script><script>window.taken=1</script>",
    "\"><img src=\"x.png\" onerror=\"window.taken=1\">",
    "<!-- &lt; <style>",
    "a;b 12",
    "# comment",
    "bad \xff\xc3 bytes \x1b[2J \xe2\x80\xae",
});

// The sum of Access::amount over a recording, which every export must come to.
std::uint64_t total_amount(const std::string& path);

// Scenarios whose functions may have any name, since they come from a JIT map.
class Exporting : public Reporting {
 protected:
  static constexpr std::uint64_t kSecond = 1'000'000'000;
  // Two files that are mapped as data, and so are objects with a name.
  static constexpr std::uint64_t kIndex = 0x7000'0000;
  static constexpr std::uint64_t kLog = 0x9000'0000;
  static constexpr std::uint64_t kFileBytes = 1 << 24;
  static constexpr std::uint64_t kLoadedAt = 0x5500'0000'0000;  // of a program

  Exporting();

  // An address inside a new function.
  std::uint64_t function(std::string_view name);
  void map_data(std::uint64_t start, const std::string& path);
  void map_program(const TypedProgram& program, const std::string& path);
  // With these callers, nearest first.
  void add_called(abi::Sample sample, const std::vector<std::uint64_t>& callers, int copies = 1,
                  std::size_t event = 0);

  // Seven loads that waited 1,320 cycles and four stores, in main, walk and find, over 2 s.
  void add_small_program();
  // A sample for each of kHostileNames, as its function, thread and object.
  void add_hostile_names();
  // Seeded, with many stacks, threads and addresses. Each call uses the same functions.
  void add_random_samples(int count, std::size_t event = 0);
  // Call it first. Event 0 becomes the probe's accesses, and event 1 its ticks.
  void use_probe_backend();
  // The same, with ticks as the only event.
  void use_timer_backend();
  // A probe's recording of 8 ms. `chase` waits 3 ms for the index in RAM, and its ticks have no
  // address. `scan` has more latency, but waits only 1 ms, for the log in L3. `divide` never waits.
  void add_waiting_program();

  // Builds and maps a program whose `walk` has hostile text on its lines, and samples each of its
  // instructions on the fields of the global `table`. Its debug info says that the source is
  // `name`, which is written in the folder "private".
  void add_compiled_program(const std::string& name = "walk.c");

  // These add the option that finds the JIT map.
  Outcome report(const std::string& options);
  // What a report that must succeed writes.
  std::string output(const std::string& options);

 private:
  std::string jit_map_;
  std::uint64_t next_function_;
  std::vector<std::uint64_t> random_code_;
};

}  // namespace memprof::test
