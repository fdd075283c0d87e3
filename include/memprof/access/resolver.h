#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "memprof/access/access.h"
#include "memprof/access/attribution.h"
#include "memprof/access/region_cache.h"
#include "memprof/base/memo.h"

namespace memprof::access {

// A code address, with what its Region says.
struct CodePlace {
  std::uint64_t address = 0;
  Module* module = nullptr;
  std::uint64_t shift = 0;
  NameId dso = kNoName;
  NameId hint = kNoName;

  bool operator==(const CodePlace&) const = default;
};

// Numbers the places in modules that one Resolver has met, from 1, so that what is known of each
// can be kept in an array.
enum CodeId : std::uint32_t { kInNoModule };

struct ModulePlace {
  Module* module = nullptr;
  std::uint64_t place = 0;
};

// A sampled instruction, with what its Region says.
struct FoundCode {
  CodeId id = kInNoModule;
  NameId dso = kNoName;
  NameId hint = kNoName;
};

// One worker's way to names. The caches only save time: an answer never depends on what was asked
// before. A Column gets a NameId for each access.
class Resolver {
 public:
  using Column = std::span<std::uint64_t>;
  enum class CodeName : std::uint8_t { kFunction, kInstruction, kSourceLine, kOwnLine };

  explicit Resolver(Attribution& attribution);

  void code_names(CodeName kind, std::span<const FoundCode> code, Column out);
  void variables(Batch batch, Column out);
  void data_dsos(Batch batch, Column out);
  void thread_names(Batch batch, Column out);

  void find_code(Batch batch, std::span<FoundCode> out);
  CodeId code_id(const CodePlace& place);
  ModulePlace place_of(CodeId id) const { return places_[id]; }
  CodePlace sampled_place(const Access& access);
  // The functions that called the sampled one, nearest first, and kNoName where they run out.
  // Those that were inlined are among them. In both of these, a mark with no module stands where
  // frames are missing, and at the end of a stack that was cut.
  void callers(const Access& access, std::span<NameId> out);
  // Replaces `out` with the sampled instruction, and then the call in each of those functions.
  void stack(const Access& access, std::vector<CodePlace>& out);
  NameId cut_mark() const { return cut_.hint; }

 private:
  // Where the sampled function's caller is in a chain that does not start at the sampled address.
  struct LateStart {
    std::size_t frames_skipped = 0;
    std::optional<std::uint64_t> call;  // its address, if the frame has moved on from there
    std::optional<CodePlace> callee;    // the frame before it, if that is the sampled function's
  };

  // Where a frame pointer has led.
  enum class Step : std::uint8_t { kCall, kPastFrames, kAstray };

  struct CachedThread {
    std::uint64_t tid = ~std::uint64_t{0};
    timeline::Range times;
    NameId name = kNoName;
  };

  const Region& code_region(std::uint64_t owner, std::uint64_t address, std::uint64_t clock);
  const Region& data_region(const Access& access);
  CodePlace code_place(std::uint64_t owner, std::uint64_t address, std::uint64_t clock);
  NameId function_at(const CodePlace& place);
  // `frames` are the first few of the sample's chain.
  LateStart find_late_start(const Access& access, std::span<const CodePlace> frames);
  // A sample from perf may have a copy of its stack, to be unwound here.
  Bytes chain_of(const Access& access);
  Module::FrameShape shape_at(const CodePlace& place);
  Step judge_step(const CodePlace& callee, const CodePlace& caller);
  const std::vector<NameId>& inlined_at(const CodePlace& place);
  // Calls `visit(place)` for each caller, nearest first, while it returns true.
  template <typename Visit>
  void visit_callers(const Access& access, Visit visit);
  CodeId id_of(ModulePlace place, std::uint64_t key);
  NameId code_name(CodeName kind, CodeId id, NameId hint);

  Attribution& attribution_;
  RegionCache<> code_;
  RegionCache<> data_;
  std::vector<CachedThread> threads_;
  Memo<CodeId> ids_;
  std::vector<ModulePlace> places_{ModulePlace{}};  // by CodeId
  std::array<std::vector<NameId>, 4> names_;        // by CodeName and CodeId

  CodePlace cut_;
  CodePlace gap_;
  ByteBuffer unwound_;
  // By module and place.
  Memo<unwind::FrameRule> rules_;
  Memo<Module::FrameShape> shapes_;
  Memo<Step> steps_;
  std::unordered_map<std::uint64_t, std::vector<NameId>> inlined_;
};

}  // namespace memprof::access
