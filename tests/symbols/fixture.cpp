#include "fixture.h"

#include <sstream>

#include <gtest/gtest.h>

#include "support/memprof.h"

namespace memprof::symbols {

std::string fixture_path(const std::string& name) {
  return test::binary_dir() / "tests/symbols" / name;
}

std::map<std::string, std::uint64_t> facts_of(const std::string& name) {
  std::istringstream output(
      run_tool({"sh", "-c", test::emulator() + " \"$0\"", fixture_path(name)}));
  std::map<std::string, std::uint64_t> facts;
  for (std::string key; output >> key;) {
    output >> facts[key];
  }
  return facts;
}

Binary open_binary(const std::string& path) { return Binary({ElfFile::open(path).value()}); }

std::string name_at(const SymbolTable& table, std::uint64_t address) {
  return std::string(table.find(address).value_or(Symbol{}).name);
}

std::optional<Symbol> symbol_named(const SymbolTable& table, const std::string& name) {
  for (std::uint32_t i = 0; i < table.size(); ++i) {
    if (table[i].name == name) {
      return table[i];
    }
  }
  return std::nullopt;
}

std::string run_tool(const std::vector<std::string>& arguments) {
  const test::Outcome outcome = test::run_program(arguments);
  EXPECT_EQ(outcome.status, 0) << arguments.front() << ": " << outcome.err;
  return outcome.out;
}

std::string FakeMachine::install(const std::string& fixture, const std::string& path) const {
  return root.write(path, test::read_file(fixture_path(fixture)));
}

std::string build_id_entry(const std::string& build_id) {
  return ".build-id/" + build_id.substr(0, 2) + "/" + build_id.substr(2);
}

}  // namespace memprof::symbols
