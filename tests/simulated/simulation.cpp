#include "simulation.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <sstream>
#include <utility>

#include <nlohmann/json.hpp>

#include "memprof/base/descriptor.h"
#include "memprof/base/text.h"
#include "memprof/cli/command.h"

namespace memprof::test {
namespace {

std::string plain_text(const nlohmann::json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

}  // namespace

Accesses repeated(std::size_t count, const FakeAccess& access, Accesses before) {
  before.insert(before.end(), count, access);
  return before;
}

std::string json_at(const std::string& document, const std::string& pointer) {
  return plain_text(nlohmann::json::parse(document).at(nlohmann::json::json_pointer(pointer)));
}

FakeKernel& Simulation::kernel() { return kernel_ ? *kernel_ : kernel_.emplace(tree); }

Outcome Simulation::run(const std::vector<std::string>& arguments) {
  std::ostringstream out;
  std::ostringstream err;
  cli::Context context{.kernel = kernel(), .out = out, .err = err, .machine = tree.paths()};
  const int status = cli::run_memprof(arguments, context);
  return {status, out.str(), err.str()};
}

Outcome Simulation::record(const std::vector<std::string>& options, Accesses accesses) {
  std::vector<std::string> arguments{"record", "-o", file()};
  arguments.insert(arguments.end(), options.begin(), options.end());
  return run_on_program(std::move(arguments), std::move(accesses));
}

// The command is real, and waits for a line that is written when the made-up program ends.
Outcome Simulation::run_on_program(std::vector<std::string> arguments, Accesses accesses) {
  const std::string fifo = folder_ / "program-end";
  ::mkfifo(fifo.c_str(), 0600);
  const Descriptor writer(::open(fifo.c_str(), O_RDWR | O_CLOEXEC));
  kernel().queue_burst(std::move(accesses));
  kernel().on_program_end = [&] {
    write_all(writer.get(), std::as_bytes(std::span(std::string_view("\n"))), fifo);
  };

  arguments.insert(arguments.end(), {"--", "sh", "-c", "read line <\"$0\"", fifo});
  Outcome outcome = run(arguments);
  kernel().on_program_end = nullptr;
  EXPECT_EQ(kernel().open_descriptors() + kernel().locked_bytes(), 0);
  return outcome;
}

std::string Simulation::report(const std::string& keys, std::vector<std::string> options) {
  options.insert(options.begin(), {"report", "-i", file(), "--format", "json", "--sort", keys});
  const Outcome outcome = run(options);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome.out;
}

SampleCounts Simulation::counts(const std::string& keys, std::vector<std::string> options) {
  const nlohmann::json document = nlohmann::json::parse(report(keys, std::move(options)));
  SampleCounts counts;
  for (const nlohmann::json& table : document.at("tables")) {
    for (const nlohmann::json& row : table.at("rows")) {
      std::string name;
      for (const std::string_view key : split(keys, ',')) {
        name += (name.empty() ? "" : "|") + plain_text(row.at(std::string(key)));
      }
      counts[name] += row.at("samples").get<std::uint64_t>();
    }
  }
  return counts;
}

}  // namespace memprof::test
