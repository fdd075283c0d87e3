#include "report/report_fixture.h"

#include <algorithm>
#include <sstream>

#include <nlohmann/json.hpp>

#include "memprof/base/text.h"
#include "memprof/cli/command.h"

namespace memprof::test {

Outcome run_here(const std::vector<std::string>& arguments) {
  std::ostringstream out;
  std::ostringstream err;
  const auto kernel = host::running_kernel();
  cli::Context context{.kernel = *kernel, .out = out, .err = err};
  const int status = cli::run_memprof(arguments, context);
  return {status, out.str(), err.str()};
}

Rows members_of(const nlohmann::json& objects, std::string_view names) {
  Rows rows;
  for (const nlohmann::json& object : objects) {
    std::string row;
    for (const std::string_view name : split(names, ',')) {
      const std::string hint = std::string(name) + "_hint";
      const nlohmann::json& value =
          object.contains(hint) ? object.at(hint) : object.at(std::string(name));
      row += (value.is_string() ? value.get<std::string>() : value.dump()) + '|';
    }
    row.pop_back();
    rows.push_back(row);
  }
  return rows;
}

testing::AssertionResult fits_one_screen(const std::string& text) {
  const auto is_wide = [](std::string_view line) { return display_width(line) > 80; };
  if (std::ranges::count(text, '\n') > 25 || std::ranges::any_of(split(text, '\n'), is_wide)) {
    return testing::AssertionFailure() << "it does not fit:\n" << text;
  }
  return testing::AssertionSuccess();
}

Outcome Reporting::run(const std::string& command, std::string_view options) {
  std::vector<std::string> arguments{command, "-i", builder.write(folder / "perf.data")};
  for (const std::string_view word : split(options, ' ')) {
    arguments.emplace_back(word);
  }
  return run_here(arguments);
}

nlohmann::json Reporting::json(std::string_view options) {
  const Outcome outcome = run("report", std::string(options) + " --format json");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return nlohmann::json::parse(outcome.out);
}

Rows Reporting::rows(std::string_view options, std::string_view names) {
  return members_of(json(options).at("tables").at(0).at("rows"), names);
}

void Reporting::add(abi::Sample sample, int copies, std::size_t event) {
  sample.pid = sample.pid == abi::kAbsent ? kPid : sample.pid;
  sample.tid = sample.tid == abi::kAbsent ? sample.pid : sample.tid;
  sample.time = sample.time == 0 ? 1'000'000 : sample.time;
  for (int copy = 0; copy < copies; ++copy) {
    builder.sample(sample, event);
  }
}

}  // namespace memprof::test
