// Values a warehouse's stock each day, after that day's sales.

#include <cstdint>
#include <cstdio>
#include <vector>

#ifdef FIXED
#include "advised.h"
#else
struct Article {
  std::uint64_t code;
  char title[72];
  std::uint32_t in_stock;
  std::uint32_t cents;
  char supplier[40];
  double weight;
  double size[3];
};
#endif

namespace {

constexpr std::size_t kArticles = 600'000;
constexpr int kDays = 220;
constexpr int kCustomers = 250'000;

std::uint64_t mix(std::uint64_t value) {
  value = (value ^ value >> 31) * 0x9e3779b97f4a7c15U;
  return value ^ value >> 29;
}

std::uint64_t demand_on(int day) {
  std::uint64_t state = day + 1;
  for (int customer = 0; customer < kCustomers; ++customer) {
    state = mix(state + customer);
  }
  return state % 3;
}

[[gnu::noinline]] std::uint64_t value_of(const std::vector<Article>& articles, std::uint64_t sold) {
  std::uint64_t cents = 0;
  for (const Article& article : articles) {
    cents += (article.in_stock - sold) * article.cents;
  }
  return cents;
}

}  // namespace

int main() {
  std::vector<Article> articles(kArticles);
#ifdef FIXED
  std::vector<ArticleCold> details(kArticles);
#else
  std::vector<Article>& details = articles;
#endif
  for (std::size_t index = 0; index < kArticles; ++index) {
    articles[index].in_stock = 1000 + mix(index) % 100;
    articles[index].cents = mix(index + 1) % 10'000;
    details[index].code = mix(index + 2);
    details[index].title[0] = static_cast<char>('a' + index % 26);
    details[index].weight = static_cast<double>(index % 50);
  }
  std::uint64_t sold = 0;
  std::uint64_t checksum = 0;
  for (int day = 0; day < kDays; ++day) {
    sold += demand_on(day);
    checksum += value_of(articles, sold);
    checksum += details[checksum % kArticles].code;
  }
  std::printf("%llu\n", static_cast<unsigned long long>(checksum));
}
