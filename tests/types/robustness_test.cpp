#include <elf.h>

#include <algorithm>
#include <map>
#include <random>

#include <gmock/gmock.h>

#include "fixture.h"
#include "memprof/types/layout_parts.h"
#include "memprof/types/path.h"
#include "support/skip.h"
#include "support/temp_dir.h"

namespace memprof::test {
namespace {

std::vector<std::uint64_t> accesses_of(const TypedProgram& program) {
  std::vector<std::uint64_t> addresses;
  for (std::uint32_t index = 0; index < program.binary().functions().size(); ++index) {
    for (const auto& [address, effect] :
         program.instructions(program.binary().functions()[index].start)) {
      if (effect.address || effect.control == decode::Control::kCall) {
        addresses.push_back(effect.address ? address : address + effect.length);
      }
    }
  }
  return addresses;
}

// All that is known of an address, taken as an instruction and as a return address.
std::string everything_at(TypedProgram& program, std::uint64_t address) {
  const types::SiteType site = program.site_type({address});
  std::string text = program.field_at(address) + " " + std::to_string(site.count_in(4800));
  const auto claim = program.types().instruction(address).claim;
  for (const types::Type* type : {site.type, claim ? claim->place.type : nullptr}) {
    if (type != nullptr && type->is_record()) {
      text += " " + std::to_string(type->identity) + "/" + std::to_string(layout_of(*type).size());
    }
  }
  return text;
}

// Workers ask in any order, and the report must come out the same.
TEST(DebugTypes, AnswersDoNotDependOnWhatWasAskedBefore) {
  for (const char* build : {"plain", "classes", "classes_clang"}) {
    const auto forwards = TypedProgram::open(types_fixture_path(build));
    const auto shuffled = TypedProgram::open(types_fixture_path(build));
    SKIP_WITHOUT_TYPES_FIXTURE(build);
    ASSERT_TRUE(forwards);
    std::vector<std::uint64_t> addresses = accesses_of(*forwards);
    std::map<std::uint64_t, std::string> answers;
    for (const std::uint64_t address : addresses) {
      answers[address] = everything_at(*forwards, address);
    }
    ASSERT_THAT(answers, testing::Contains(testing::Pair(testing::_, testing::HasSubstr("::"))));
    std::ranges::shuffle(addresses, std::mt19937(1));
    for (const std::uint64_t address : addresses) {
      EXPECT_EQ(everything_at(*shuffled, address), answers[address]) << build << " " << address;
    }
  }
}

// Among the damage are references that make a type contain itself, and absurd sizes and offsets.
TEST(DebugTypes, DamagedDebugInfoAndCodeGiveAnswersInBounds) {
  const auto whole = TypedProgram::open(types_fixture_path("plain"));
  SKIP_WITHOUT_TYPES_FIXTURE("plain");
  ASSERT_TRUE(whole);
  const std::vector<std::uint64_t> addresses = accesses_of(*whole);
  std::vector<symbols::ElfSection> targets;
  std::ranges::copy_if(whole->binary().image()->sections(), std::back_inserter(targets),
                       [](const symbols::ElfSection& section) {
                         return section.name.starts_with(".debug_") || section.name == ".text";
                       });
  const std::string original = read_file(types_fixture_path("plain"));
  const TempDir folder;
  std::mt19937 random(1);
  constexpr int kRounds = 40;
  int rounds_with_names = 0;
  for (int round = 0; round < kRounds; ++round) {
    std::string bytes = original;
    for (int count = 0; count < 12; ++count) {
      const symbols::ElfSection& target = targets[random() % targets.size()];
      bytes[target.file_offset + random() % target.size] = static_cast<char>(random());
    }
    const auto program = TypedProgram::open(folder.write("damaged", bytes));
    bool has_names = false;
    for (const std::uint64_t address : addresses) {
      has_names |= everything_at(*program, address).find("::") != std::string::npos;
      if (const auto claim = program->types().instruction(address).claim) {
        const types::Type& type = *claim->place.type;
        EXPECT_TRUE(claim->place.offset < type.size || type.is_open_ended) << round;
      }
    }
    rounds_with_names += has_names ? 1 : 0;
  }
  EXPECT_GT(rounds_with_names, kRounds / 2) << "the damage stopped at the headers";
}

TEST(DebugTypes, AGlobalIsFoundInAnyUnitAndAThreadLocalByItsOffset) {
  for (const char* build : {"plain", "plain_clang", "plain_arm64_clang"}) {
    const auto program = TypedProgram::open(types_fixture_path(build));
    SKIP_WITHOUT_TYPES_FIXTURE(build);
    ASSERT_TRUE(program);
    types::DebugTypes& types = program->types();
    const types::Type* const task =
        types.variable_at({program->address_of("elsewhere")}, std::nullopt);
    ASSERT_NE(task, nullptr) << build;
    EXPECT_EQ(task->name, "task");
    EXPECT_EQ(types.variable_at({program->address_of("main")}, std::nullopt), nullptr);
    // Compilers for arm64 give a thread-local no location.
    if (program->binary().image()->machine() == EM_X86_64) {
      const types::Type* const own = types.variable_at({0, true}, program->address_of("main"));
      ASSERT_NE(own, nullptr) << build;
      EXPECT_EQ(own->shape, task->shape);
    }
  }
}

}  // namespace
}  // namespace memprof::test
