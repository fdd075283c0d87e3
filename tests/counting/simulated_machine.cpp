#include "simulated_machine.h"

#include <sstream>
#include <stdexcept>

#include <nlohmann/json.hpp>

#include "memprof/cli/command.h"

namespace memprof::counting {

std::vector<Fields> json_list(const std::string& document, const std::string& key) {
  const auto parsed = nlohmann::json::parse(document);
  std::vector<Fields> objects;
  for (const auto& object : parsed.at(key)) {
    Fields& fields = objects.emplace_back();
    for (const auto& [name, value] : object.items()) {
      fields[name] = value.is_string() ? value.get<std::string>() : value.dump();
    }
  }
  return objects;
}

Fields object_with(const std::vector<Fields>& objects, const std::string& key,
                   const std::string& value) {
  for (const Fields& object : objects) {
    if (object.at(key) == value) {
      return object;
    }
  }
  throw std::out_of_range("nothing has the " + key + " " + value);
}

test::Outcome run_on(const test::MachineTree& tree, test::FakeKernel& kernel,
                     const std::vector<std::string>& arguments) {
  std::ostringstream out;
  std::ostringstream err;
  cli::Context context{.kernel = kernel, .out = out, .err = err, .machine = tree.paths()};
  const int status = cli::run_memprof(arguments, context);
  return {status, out.str(), err.str()};
}

}  // namespace memprof::counting
