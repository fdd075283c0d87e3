#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "memprof/decode/effect.h"
#include "memprof/symbols/binary.h"
#include "memprof/types/debug_types.h"
#include "support/host_checks.h"

namespace memprof::test {

// Of a build of tests/types/fixtures. It may not exist.
std::string types_fixture_path(const std::string& build);
// The first compiler that a build needs and that is not installed, or else "cc".
std::string missing_compiler_of(const std::string& build);

#define SKIP_WITHOUT_TYPES_FIXTURE(build)                                                         \
  SKIP_IF(!kHasDecoder, kArchitecture);                                                           \
  SKIP_IF(!std::filesystem::exists(types_fixture_path(build)) && !emulator().empty(), kEmulated); \
  SKIP_IF(!std::filesystem::exists(types_fixture_path(build)), kNoTool)                           \
      << missing_compiler_of(build) << " did not build " << (build)

// A program that is read and never run.
class TypedProgram {
 public:
  // Null if it is missing, or its instructions are of a set that memprof does not decode.
  static std::unique_ptr<TypedProgram> open(const std::string& path);

  TypedProgram(std::shared_ptr<const symbols::Binary> binary, decode::InstructionSet set)
      : binary_(std::move(binary)), set_(set), types_(*binary_) {}

  const symbols::Binary& binary() const { return *binary_; }
  types::DebugTypes& types() { return types_; }

  // Of a function or a variable, by its symbol. Zero if there is none.
  std::uint64_t address_of(const std::string& symbol) const;
  // Of a function, by address.
  std::vector<std::pair<std::uint64_t, decode::Effect>> instructions(std::uint64_t function) const;

  // "Type::member", or empty.
  std::string field_at(std::uint64_t instruction);
  // Every way from a function to an allocator, as the return addresses of a stack.
  std::vector<std::vector<std::uint64_t>> allocating_stacks(std::uint64_t function,
                                                            int depth = 0) const;
  types::SiteType site_type(const std::vector<std::uint64_t>& stack);

 private:
  std::shared_ptr<const symbols::Binary> binary_;
  decode::InstructionSet set_;
  types::DebugTypes types_;
};

}  // namespace memprof::test
