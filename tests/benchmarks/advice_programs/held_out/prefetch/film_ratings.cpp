// Learns a vector of tastes for each viewer from a log of film ratings.

#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <vector>

struct alignas(64) Tastes {
  std::array<float, 16> weights;
};

struct Rating {
  uint32_t viewer;
  uint16_t film;
  uint16_t liked;
};

constexpr size_t kViewers = 600000;
constexpr size_t kFilms = 300;
constexpr int kEpochs = 4;

static uint64_t next_random(uint64_t* state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return *state >> 33;
}

[[gnu::noinline]] static double train(std::vector<Tastes>& viewers,
                                      const std::vector<Tastes>& films,
                                      const std::vector<Rating>& ratings) {
  double loss = 0;
  size_t count = ratings.size();
  for (size_t i = 0; i < count; i++) {
#ifdef FIXED
    if (i + 16 < count) {
      const void* next = &viewers[ratings[i + 16].viewer];
      __builtin_prefetch(next);
      __builtin_prefetch(static_cast<const char*>(next) + 63);
    }
#endif
    auto& viewer = viewers[ratings[i].viewer].weights;
    const auto& film = films[ratings[i].film].weights;
    float score = 0;
    for (size_t k = 0; k < film.size(); k++) {
      score += viewer[k] * film[k];
    }
    float error = static_cast<float>(ratings[i].liked) - 1 / (1 + std::exp(-score));
    for (size_t k = 0; k < film.size(); k++) {
      viewer[k] += 0.05F * error * film[k];
    }
    loss -= std::log(1 - std::abs(error));
  }
  return loss;
}

[[gnu::noinline]] static void fit_genres(Tastes& film, uint64_t& state) {
  for (float& weight : film.weights) {
    auto target = static_cast<float>(next_random(&state) % 200) / 100 - 1;
    for (int round = 0; round < 6000; round++) {
      weight += 0.001F * (target - std::sin(weight));
    }
  }
}

int main() {
  uint64_t state = 6;
  std::vector<Tastes> viewers(kViewers);
  std::vector<Tastes> films(kFilms);
  for (Tastes& film : films) {
    fit_genres(film, state);
  }
  std::vector<Rating> ratings(1500000);
  for (Rating& rating : ratings) {
    rating.viewer = next_random(&state) % kViewers;
    rating.film = next_random(&state) % kFilms;
    rating.liked = next_random(&state) % 2;
  }
  double loss = 0;
  for (int epoch = 0; epoch < kEpochs; epoch++) {
    loss += train(viewers, films, ratings);
  }
  std::printf("%.0f\n", loss);
}
