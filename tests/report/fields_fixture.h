#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "report/report_fixture.h"
#include "types/fixture.h"

namespace memprof::test {

// Samples in tests/types/fixtures/plain.c, mapped as a loader would.
class Fields : public Reporting {
 protected:
  static constexpr std::uint64_t kLoadedAt = 0x550000000000;
  static constexpr std::uint64_t kOnHeap = 0x7f0000000010;

  void SetUp() override {
    SKIP_WITHOUT_TYPES_FIXTURE("plain");
    ASSERT_TRUE(program);
    for (const symbols::Segment& segment : program->binary().image()->segments()) {
      const std::uint64_t slack = segment.address % 4096;
      builder.mmap(1, {.pid = kPid,
                       .start = kLoadedAt + segment.address - slack,
                       .length = round_up(slack + segment.memory_size, 4096),
                       .file_offset = segment.file_offset - slack,
                       .build_id = program->binary().image()->build_id(),
                       .prot = segment.executable ? abi::kProtExecute : abi::kProtRead,
                       .path = types_fixture_path("plain")});
    }
    builder.mmap(1, {.pid = kPid, .start = kOnHeap - 16, .length = 1 << 20, .path = "//anon"});
  }

  std::uint64_t address_of(const std::string& symbol) const {
    return kLoadedAt + program->address_of(symbol);
  }

  // Of the instruction in `function` that accesses `field`.
  std::uint64_t ip_of(const std::string& function, const std::string& field) const {
    for (const auto& [address, effect] : program->instructions(program->address_of(function))) {
      if (effect.address && program->field_at(address) == field) {
        return kLoadedAt + address;
      }
    }
    ADD_FAILURE() << function << " does not access " << field;
    return 0;
  }

  void allocate(const std::string& function, std::uint64_t size) {
    auto stack = program->allocating_stacks(program->address_of(function)).at(0);
    for (std::uint64_t& address : stack) {
      address += kLoadedAt;
    }
    builder.allocation({.pid = kPid, .start = kOnHeap, .size = size, .from = 10}, stack);
  }

  void load(std::uint64_t ip, std::uint64_t address, int copies = 1, std::uint64_t weight = 0) {
    add({.ip = ip, .addr = address, .weight = weight, .data_src = kLoadFromL1}, copies);
  }

  std::unique_ptr<TypedProgram> program = TypedProgram::open(types_fixture_path("plain"));
};

}  // namespace memprof::test
