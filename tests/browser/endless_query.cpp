// The browser on a recording whose first query is cancelled half way through its first pass, since
// it does not end otherwise.
#include <chrono>
#include <thread>
#include <utility>

#include "memprof/browser/browser.h"

namespace {

using namespace memprof;

class EndlessOnce final : public browser::Source {
 public:
  EndlessOnce(const char* path, const char* kallsyms)
      : profile_(
            path,
            [this](std::string_view step, std::uint64_t done, std::uint64_t total) {
              if (progress_ && 2 * done >= total && std::exchange(is_first_, false)) {
                for (;; std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
                  progress_(step, 1, 2);
                }
              }
            },
            kSmallBlocks),
        analysis_(std::make_shared<query::Analysis>(
            profile_, access::SymbolSearch{.paths = {.kallsyms = kallsyms}}, 2)) {}

  State state() const override { return {.title = "slow"}; }
  std::shared_ptr<query::Analysis> open(const Progress& progress) override {
    progress_ = progress;
    return analysis_;
  }

 private:
  static constexpr std::size_t kSmallBlocks = 4096;

  Progress progress_;
  bool is_first_ = true;
  access::Profile profile_;
  std::shared_ptr<query::Analysis> analysis_;
};

}  // namespace

int main(int /*argc*/, char** argv) {
  EndlessOnce source(argv[1], argv[2]);
  browser::browse(source, {});
}
