#pragma once

#include <cstdint>
#include <string_view>

// Whether two estimates differ by more than chance. docs/internals/diff.md explains the bound.
namespace memprof::diff {

// A sum of independent draws.
struct Estimate {
  // Integers, so that the order in which workers add them does not matter.
  __extension__ using Wide = unsigned __int128;

  std::uint64_t sum = 0;
  Wide sum_of_squares = 0;  // which estimates the variance of the sum

  void add_draw(std::uint64_t value) {
    sum += value;
    sum_of_squares += Wide{value} * value;
  }
  // As many equal draws would be as certain.
  std::uint64_t draws() const {
    return sum_of_squares == 0 ? 0 : static_cast<std::uint64_t>(Wide{sum} * sum / sum_of_squares);
  }
  void add(const Estimate& other) {
    sum += other.sum;
    sum_of_squares += other.sum_of_squares;
  }
};

inline constexpr double kDefaultDrift = 0.15;

// What makes two estimates differ, besides sampling. Each is a share of an estimate.
struct Uncertainty {
  double drift = kDefaultDrift;  // between two runs of one program
  double lost_before = 0;
  double lost_after = 0;
};

enum class Verdict : std::uint8_t { kBetter, kWorse, kNoise };

// "better", "worse" or "noise".
std::string_view verdict_name(Verdict verdict);

struct Change {
  double growth = 0;
  double noise = 0;

  static Change between(const Estimate& before, const Estimate& after, Uncertainty uncertainty);

  std::uint64_t whole_noise() const {
    return noise < 0x1p64 ? static_cast<std::uint64_t>(noise) : UINT64_MAX;
  }
  Verdict verdict() const {
    return growth > noise ? Verdict::kWorse : growth < -noise ? Verdict::kBetter : Verdict::kNoise;
  }
};

}  // namespace memprof::diff
