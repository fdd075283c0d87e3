#include "agent/limits/filter_walk.h"

#include <random>
#include <vector>

#include <gmock/gmock.h>

namespace memprof::agent {
namespace {

using Filter = std::vector<sock_filter>;

constexpr std::uint32_t kArchitecture = 2;
constexpr std::uint32_t kNumberField = offsetof(seccomp_data, nr);
constexpr std::uint32_t kArchitectureField = offsetof(seccomp_data, arch);
constexpr std::uint32_t kArgumentField = offsetof(seccomp_data, args);

sock_filter load(std::uint32_t field) { return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, field); }
sock_filter give(std::uint32_t result) { return BPF_STMT(BPF_RET | BPF_K, result); }
sock_filter jump(int test, std::uint32_t value, std::uint8_t taken, std::uint8_t not_taken) {
  return BPF_JUMP(BPF_JMP | test | BPF_K, value, taken, not_taken);
}

FilterAction verdict(const Filter& filter, std::uint32_t number) {
  return FilterWalk(filter, kArchitecture, number).worst();
}

TEST(FilterWalk, FollowsTheNumberAndAssumesTheWorstOfAnArgument) {
  const Filter filter{load(kArchitectureField),    jump(BPF_JEQ, kArchitecture, 0, 6),
                      load(kNumberField),          jump(BPF_JEQ, 1, 5, 0),
                      jump(BPF_JEQ, 2, 5, 0),      jump(BPF_JGT, 3, 5, 0),
                      load(kArgumentField),        jump(BPF_JSET, 4, 0, 1),
                      give(SECCOMP_RET_TRAP),      give(SECCOMP_RET_ALLOW),
                      give(SECCOMP_RET_ERRNO | 1), give(SECCOMP_RET_ERRNO)};
  EXPECT_EQ(verdict(filter, 1), FilterAction::kAllowed);
  EXPECT_EQ(verdict(filter, 2), FilterAction::kRefused);
  EXPECT_EQ(verdict(filter, 3), FilterAction::kPunished);
  EXPECT_EQ(verdict(filter, 4), FilterAction::kPunished);
}

TEST(FilterWalk, WhatItCannotFollowIsPunished) {
  EXPECT_EQ(verdict({load(kNumberField)}, 1), FilterAction::kPunished);
  EXPECT_EQ(verdict({BPF_STMT(BPF_JMP | BPF_JA, ~0U), give(SECCOMP_RET_ALLOW)}, 1),
            FilterAction::kPunished);
  EXPECT_EQ(verdict({BPF_STMT(BPF_RET | BPF_A, SECCOMP_RET_ALLOW)}, 1), FilterAction::kPunished);
}

bool kills(const Filter& filter, std::uint32_t number, std::uint32_t argument) {
  std::uint32_t content = 0;
  for (std::size_t index = 0;; ++index) {
    const sock_filter& step = filter[index];
    if (BPF_CLASS(step.code) == BPF_RET) {
      return step.k != SECCOMP_RET_ALLOW;
    }
    if (BPF_CLASS(step.code) == BPF_LD) {
      content = step.k == kNumberField     ? number
                : step.k == kArgumentField ? argument
                                           : kArchitecture;
    } else if (BPF_CLASS(step.code) == BPF_ALU) {
      content &= step.k;
    } else {
      index += (BPF_OP(step.code) == BPF_JEQ ? content == step.k : content >= step.k) ? step.jt
                                                                                      : step.jf;
    }
  }
}

Filter random_filter(std::mt19937& random) {
  constexpr std::uint32_t kSteps = 12;
  const auto below = [&](std::uint32_t limit) {
    return static_cast<std::uint8_t>(random() % limit);
  };
  Filter filter{load(kNumberField)};
  for (std::uint32_t left = kSteps; left > 0; --left) {
    const std::array<sock_filter, 6> choices{
        load(std::array{kNumberField, kArchitectureField, kArgumentField}[below(3)]),
        jump(BPF_JEQ, below(4), below(left + 1), below(left + 1)),
        jump(BPF_JGE, below(4), below(left + 1), below(left + 1)),
        sock_filter BPF_STMT(BPF_ALU | BPF_AND | BPF_K, below(4)),
        give(SECCOMP_RET_ALLOW),
        give(SECCOMP_RET_KILL_PROCESS)};
    filter.push_back(choices[below(6)]);
  }
  filter.push_back(give(SECCOMP_RET_ALLOW));
  return filter;
}

TEST(FilterWalk, NoCallThatItAllowsIsKilledWithAnyArgument) {
  std::mt19937 random(33);
  int allowed = 0;
  for (int round = 0; round < 2000; ++round) {
    const Filter filter = random_filter(random);
    const std::uint32_t number = random() % 4;
    if (verdict(filter, number) == FilterAction::kAllowed) {
      ++allowed;
      for (std::uint32_t argument = 0; argument < 4; ++argument) {
        ASSERT_FALSE(kills(filter, number, argument)) << round;
      }
    }
  }
  EXPECT_GT(allowed, 500);
}

}  // namespace
}  // namespace memprof::agent
