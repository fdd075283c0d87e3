#pragma once

#include <cstddef>
#include <cstdint>

namespace memprof::freestanding {

// 2^64 over the golden ratio, for Fibonacci hashing: a product's high bits are well mixed.
inline constexpr std::uint64_t kHashMultiplier = 0x9e3779b97f4a7c15;

constexpr std::uint64_t mix_hash(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * kHashMultiplier;
  return hash ^ hash >> 32;
}

// It takes no string_view: the agent finds libc's functions with it, and so may not call strlen.
constexpr std::uint32_t gnu_hash(const char* name, std::size_t most_letters = SIZE_MAX) {
  std::uint32_t hash = 5381;
  for (std::size_t index = 0; index < most_letters && name[index] != '\0'; ++index) {
    hash = hash * 33 + static_cast<unsigned char>(name[index]);
  }
  return hash;
}

// Looks a name up in an ELF DT_GNU_HASH table, whose 32-bit words `word_at` reads by index. Gives
// the index of the first symbol with that hash that `is_wanted` accepts, or zero.
//
// The table has a header, a Bloom filter, the first symbol of each bucket, and each symbol's hash.
// The lowest bit of a hash is set where a bucket ends.
template <typename WordAt, typename IsWanted>
std::uint64_t find_in_gnu_hash(std::uint32_t hash, WordAt word_at, IsWanted is_wanted) {
  constexpr std::uint64_t kLongestBucket = 4096;  // A damaged file's may have no end.
  const std::uint32_t bucket_count = word_at(0);
  const std::uint64_t buckets = 4 + 2 * std::uint64_t{word_at(2)};
  const std::uint64_t hashes = buckets + bucket_count - word_at(1);
  const std::uint64_t first = bucket_count != 0 ? word_at(buckets + hash % bucket_count) : 0;
  for (std::uint64_t index = first; first != 0 && index < first + kLongestBucket; ++index) {
    const std::uint32_t stored = word_at(hashes + index);
    if ((stored | 1) == (hash | 1) && is_wanted(index)) {
      return index;
    }
    if ((stored & 1) != 0) {
      break;
    }
  }
  return 0;
}

}  // namespace memprof::freestanding
