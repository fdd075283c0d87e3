#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "memprof/access/access.h"
#include "memprof/access/attribution.h"
#include "memprof/base/memo.h"

namespace memprof::access {

// One worker's way to names. The caches only save time: an answer never depends on what was asked
// before. Each function fills `out` with a NameId for each access.
class Resolver {
 public:
  using Column = std::span<std::uint64_t>;
  enum class CodeName : std::uint8_t { kFunction, kInstruction, kSourceLine };

  explicit Resolver(Attribution& attribution);

  void code_names(CodeName kind, Batch batch, Column out);
  void code_dsos(Batch batch, Column out);
  void variables(Batch batch, Column out);
  void data_dsos(Batch batch, Column out);
  void thread_names(Batch batch, Column out);

  // The functions that called the sampled one, nearest first, and kNoName where they run out.
  void callers(const Access& access, std::span<NameId> out);

 private:
  struct alignas(64) CachedRegion {
    std::uint64_t owner = ~std::uint64_t{0};
    Region region;

    bool holds(std::uint64_t of_owner, std::uint64_t address, std::uint64_t clock) const;
  };

  struct CachedThread {
    std::uint64_t tid = ~std::uint64_t{0};
    timeline::Range times;
    NameId name = kNoName;
  };

  std::uint64_t code_owner(const Access& access) const;
  const Region& code_region(std::uint64_t owner, std::uint64_t address, std::uint64_t clock);
  const Region& data_region(const Access& access);
  Memo<NameId>& memo(CodeName kind, const Module& module);
  NameId code_name(CodeName kind, const Region& region, std::uint64_t address);

  Attribution& attribution_;
  // Each is indexed by a hash of owner and page. Large regions are found by their 2 MiB page.
  std::vector<CachedRegion> code_;
  std::vector<CachedRegion> large_data_;
  std::vector<CachedRegion> small_data_;
  std::vector<CachedThread> threads_;
  std::array<std::vector<std::unique_ptr<Memo<NameId>>>, 3> memos_;  // by CodeName and module
};

}  // namespace memprof::access
