#include "memprof/freestanding/eligibility.h"

#include <filesystem>
#include <fstream>
#include <random>

#include <gmock/gmock.h>

#include "memprof/base/text.h"
#include "support/memprof.h"
#include "support/skip.h"

namespace memprof::test {
namespace {

using freestanding::UnsampledReason;

class Eligibility : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_IF(!emulator().empty(), kEmulated)
        << "the machine's own programs are for another architecture";
  }

  freestanding::Obstacle check(const std::string& content, int mode = 0755) const {
    std::ofstream(folder / "program", std::ios::binary) << content;
    std::filesystem::permissions(folder / "program", static_cast<std::filesystem::perms>(mode));
    return check_file(folder / "program");
  }
  static freestanding::Obstacle check_file(const std::string& path) {
    return freestanding::check_program(AT_FDCWD, path.c_str(), freestanding::own_loader());
  }
  std::string with_byte(std::size_t offset, char value) const {
    std::string changed = ordinary;
    changed[offset] = value;
    return changed;
  }

  TempDir folder;
  std::string ordinary = read_file(binary_dir() / "tests/agent/programs/habits");
};

TEST_F(Eligibility, GivesTheReasonForEachKindOfProgram) {
  EXPECT_EQ(check(ordinary), std::nullopt);
  EXPECT_EQ(check(ordinary, 04755), UnsampledReason::kSetuid);
  EXPECT_EQ(check(ordinary, 0644), UnsampledReason::kUnreadable);
  EXPECT_EQ(check(with_byte(EI_CLASS, ELFCLASS32)), UnsampledReason::k32Bit);
  EXPECT_EQ(check(with_byte(offsetof(Elf64_Ehdr, e_machine), EM_PPC64)),
            UnsampledReason::kOtherArchitecture);
  EXPECT_EQ(check(with_byte(ordinary.find("ld-linux"), 'x')), UnsampledReason::kOtherLibc);
  EXPECT_EQ(check(with_byte(offsetof(Elf64_Ehdr, e_phnum), 1)), UnsampledReason::kStatic);
  EXPECT_EQ(check(std::string("PK\0\0", 4)), UnsampledReason::kOther);
}

TEST_F(Eligibility, AScriptIsJudgedByItsInterpreter) {
  check(with_byte(EI_CLASS, ELFCLASS32));
  std::filesystem::rename(folder / "program", folder / "narrow");
  EXPECT_EQ(check("#! " + folder / "narrow" + " -x\n"), UnsampledReason::k32Bit);
  EXPECT_EQ(check("#!/bin/sh", 04755), check_file("/bin/sh"));
  EXPECT_EQ(check("echo for the shell\n"), check_file("/bin/sh"));
  EXPECT_EQ(check("#!" + folder / "program"), UnsampledReason::kOther);
  EXPECT_EQ(check("#!"), UnsampledReason::kUnreadable);
}

TEST_F(Eligibility, FindsASanitizerHoweverItIsLinked) {
  int built = 0;
  for (const std::string compiler :
       {"cc -fsanitize=thread", "cc -fsanitize=address -static-libasan",
        "clang -fsanitize=address"}) {
    const std::string line = "echo 'int main(void) {}' | " + compiler + " -xc - -o checked";
    if (run_program({"sh", "-c", line}, folder.path()).status == 0) {
      ++built;
      EXPECT_EQ(check_file(folder / "checked"), UnsampledReason::kSanitizer) << compiler;
    }
  }
  SKIP_IF(built == 0, kNoTool) << "libasan is not installed";
}

TEST_F(Eligibility, AnEnvironmentCanBeTheObstacle) {
  const auto check_with = [](const char* variable) {
    const std::array<const char*, 3> environment{"A=libasan.so", variable, nullptr};
    return freestanding::check_inheritance(environment.data(), false);
  };
  for (const int resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit{};
    ::getrlimit(resource, &limit);
    SKIP_IF(limit.rlim_cur != RLIM_INFINITY, kConfined) << "this process has a limit on its memory";
  }
  EXPECT_EQ(check_with("LD_PRELOAD=libm.so.6"), std::nullopt);
  EXPECT_EQ(check_with("LD_PRELOAD=libm.so.6 /lib/libasan.so.8"), UnsampledReason::kSanitizer);
  EXPECT_EQ(check_with("LD_TRACE_LOADED_OBJECTS=1"), UnsampledReason::kOther);
}

// A program that is cut short before its dynamic section names no library.
TEST_F(Eligibility, ADamagedProgramIsNeverTakenForASoundOne) {
  std::mt19937 random(6);
  for (int round = 0; round < 100; ++round) {
    std::string damaged = ordinary.substr(0, 1000);
    for (int change = 0; change < 8; ++change) {
      damaged[SELFMAG + random() % (damaged.size() - SELFMAG)] = static_cast<char>(random());
    }
    damaged.resize(SELFMAG + random() % (damaged.size() - SELFMAG));
    EXPECT_NE(check(damaged), std::nullopt) << round;
  }
}

}  // namespace
}  // namespace memprof::test
