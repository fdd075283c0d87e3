// Updates an airline's forecast of demand for each flight and day, as new bookings arrive.

#include <cstdint>
#include <cstdio>
#include <vector>

namespace {

constexpr std::size_t kFlights = 24'000;
constexpr std::size_t kDays = 360;
constexpr int kUpdates = 24;

std::uint64_t mix(std::uint64_t value) {
  value = (value ^ value >> 32) * 0xd6e8feb86659fd93U;
  return value ^ value >> 29;
}

[[gnu::noinline]] void blend(std::vector<std::uint64_t>& demand,
                             const std::vector<std::uint64_t>& season) {
#ifdef FIXED
  for (std::size_t flight = 0; flight < kFlights; ++flight) {
    for (std::size_t day = 0; day < kDays; ++day) {
#else
  for (std::size_t day = 0; day < kDays; ++day) {
    for (std::size_t flight = 0; flight < kFlights; ++flight) {
#endif
      std::uint64_t& seats = demand[flight * kDays + day];
      seats = (seats * 7 + season[day]) / 9;
    }
  }
}

}  // namespace

int main() {
  std::vector<std::uint64_t> demand(kFlights * kDays);
  for (std::size_t at = 0; at < demand.size(); ++at) {
    demand[at] = mix(at) % 30'000;
  }
  std::vector<std::uint64_t> season(kDays);
  std::uint64_t state = 1;
  for (int update = 0; update < kUpdates; ++update) {
    for (std::uint64_t& bookings : season) {
      bookings = 0;
      for (int customer = 0; customer < 25'000; ++customer) {
        bookings += (state = mix(state + customer)) % 4;
      }
    }
    blend(demand, season);
    state += demand[state % demand.size()];
  }
  std::printf("%llu\n", static_cast<unsigned long long>(state));
}
