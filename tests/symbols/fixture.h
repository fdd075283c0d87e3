#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "memprof/symbols/locate.h"
#include "support/temp_dir.h"

namespace memprof::symbols {

std::string fixture_path(const std::string& name);

// What a build of fixtures/sample.cpp says about itself when it runs.
std::map<std::string, std::uint64_t> facts_of(const std::string& name);

Binary open_binary(const std::string& path);

// Empty where there is no symbol.
std::string name_at(const SymbolTable& table, std::uint64_t address);
std::optional<Symbol> symbol_named(const SymbolTable& table, const std::string& name);

// Runs a program, and fails the test unless it succeeds. Returns its output.
std::string run_tool(const std::vector<std::string>& arguments);

// A machine made of nothing but the files that a test puts in it.
struct FakeMachine {
  // Copies a fixture to `path` and returns where that really is.
  std::string install(const std::string& fixture, const std::string& path) const;

  test::TempDir root;
  SearchPaths paths{
      .kept_binaries = root / "kept", .perf_cache = root / "cache", .root = root.path()};
};

// ".build-id/ab/cdef"
std::string build_id_entry(const std::string& build_id);

}  // namespace memprof::symbols
