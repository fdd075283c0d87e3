// Encodes each customer's records into an export buffer, and signs the result.

#include <cstdint>
#include <cstdio>
#include <vector>

namespace {

constexpr std::size_t kRecords = 5'000'000;
constexpr std::uint64_t kCustomers = 26;

std::uint64_t mix(std::uint64_t value) {
  value = (value ^ value >> 32) * 0xd6e8feb86659fd93U;
  return value ^ value >> 29;
}

[[gnu::noinline]] void encode(std::uint64_t customer, std::vector<std::uint64_t>& out) {
  out.reserve(kRecords);
  for (std::size_t record = 0; record < kRecords; ++record) {
    out.push_back(mix(customer << 32 | record));
  }
}

[[gnu::noinline]] std::uint64_t sign(const std::vector<std::uint64_t>& records) {
  std::uint64_t signature = 0;
  for (const std::uint64_t record : records) {
    signature = mix(mix(signature ^ record));
  }
  return signature;
}

}  // namespace

int main() {
  std::uint64_t digest = 0;
#ifdef FIXED
  std::vector<std::uint64_t> buffer;
#endif
  for (std::uint64_t customer = 0; customer < kCustomers; ++customer) {
#ifdef FIXED
    buffer.clear();
#else
    std::vector<std::uint64_t> buffer;
#endif
    encode(customer, buffer);
    digest += sign(buffer);
  }
  std::printf("%llu\n", static_cast<unsigned long long>(digest));
}
