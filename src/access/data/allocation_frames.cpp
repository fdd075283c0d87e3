#include "data/allocation_frames.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "memprof/base/text.h"
#include "memprof/decode/result_flow.h"
#include "memprof/symbols/demangle.h"
#include "memprof/symbols/system_source.h"

namespace memprof::access {
namespace {

using decode::ResultFlow;
using symbols::Signature;
using symbols::SourceFrame;

constexpr std::uint64_t kLongestFunctionFollowed = 256 << 10;
// A wrapper may put a size or a tag in front of what it returns.
constexpr std::size_t kMostHeaderStores = 1;

// "xmalloc" of "util::xmalloc<int>(unsigned long)".
std::string own_name(std::string_view demangled) {
  demangled = demangled.substr(0, demangled.rfind('('));
  if (demangled.ends_with('>')) {
    std::size_t end = demangled.size();
    for (int depth = 0; end > 0 && (end == demangled.size() || depth > 0);) {
      const char letter = demangled[--end];
      depth += (letter == '>' ? 1 : 0) - (letter == '<' ? 1 : 0);
    }
    demangled = demangled.substr(0, end);
  }
  demangled = demangled.substr(demangled.find_last_of(": ") + 1);
  return to_lower(demangled.substr(0, demangled.find('.')));  // as in "xmalloc.constprop.0"
}

bool sounds_like_allocator(std::string_view demangled) {
  constexpr auto kParts = std::to_array<std::string_view>(
      {"malloc", "calloc", "realloc", "zalloc", "memalign", "strdup", "strndup", "memdup"});
  const std::string name = own_name(demangled);
  return std::ranges::any_of(kParts,
                             [&](auto part) { return name.find(part) != std::string::npos; }) ||
         name == "allocate" || name == "do_allocate" || name == "alloc" || name == "xalloc";
}

std::optional<ResultFlow> flow_after(const symbols::Binary& binary, std::uint64_t return_address) {
  const symbols::ElfFile& image = *binary.image();
  const auto set = decode::instruction_set_of(image.is_64_bit(), image.machine());
  const auto bounds = binary.function_bounds(return_address - 1);
  if (!set || !bounds || bounds->end - bounds->start > kLongestFunctionFollowed) {
    return std::nullopt;
  }
  return decode::follow_result(*set, image.read(bounds->start, bounds->end - bounds->start),
                               bounds->start, return_address);
}

// Tells the frames of one call apart by three kinds of evidence: what the machine code does with
// the result, what the debug info declares, and last of all the name.
class WrapperDetector {
 public:
  WrapperDetector(const symbols::Binary& binary, std::uint64_t return_address,
                  const std::vector<SourceFrame>& frames)
      : binary_(binary),
        frames_(frames),
        signatures_(binary.signatures(return_address - 1)),
        flow_(flow_after(binary, return_address)) {
    signatures_.resize(frames.size());
  }

  bool is_wrapper(std::size_t frame, const std::string& function) const {
    if (function.find("operator new") != std::string::npos) {
      return true;
    }
    // Of an inlined function, the code cannot show what it returns.
    const bool is_followed = flow_ && frame + 1 == frames_.size();
    if (keeps_result(frame) || (is_followed && flow_->returned == ResultFlow::Returned::kNo)) {
      return false;
    }
    const bool is_named_so = sounds_like_allocator(function);
    const bool only_passes_on = is_followed && flow_->returned == ResultFlow::Returned::kYes &&
                                flow_->passes_argument_on &&
                                flow_->stores_through <= kMostHeaderStores;
    const Signature signature = signatures_[frame];
    switch (signature.result) {
      case Signature::Result::kVoidPointer:
        return signature.takes_size || is_named_so || only_passes_on;
      case Signature::Result::kBytePointer:
        return is_named_so || only_passes_on;
      case Signature::Result::kTypedPointer:
        return is_named_so && signature.takes_size;
      case Signature::Result::kNotStated:
        return only_passes_on || (is_named_so && is_followed);
      case Signature::Result::kOther:
        break;
    }
    return false;
  }

  bool serves_memory(std::size_t frame, const std::string& function) const {
    const Signature signature = signatures_[frame];
    return signature.takes_size && (signature.result == Signature::Result::kVoidPointer ||
                                    (signature.result == Signature::Result::kBytePointer &&
                                     own_name(function).find("alloc") != std::string::npos));
  }

  bool sizes_a_struct(std::size_t frame) const {
    return signatures_[frame].takes_size &&
           signatures_[frame].result == Signature::Result::kTypedPointer;
  }

 private:
  // A pool keeps its chunk, which then serves more callers than the one that set it off.
  bool keeps_result(std::size_t frame) const {
    const std::size_t depth = frames_.size() - frame;
    const auto is_in_frame = [&](std::uint64_t store) {
      const std::vector<SourceFrame>& there = binary_.source_frames(store);
      return depth == 1 || (there.size() >= depth &&
                            there[there.size() - depth].function == frames_[frame].function);
    };
    return flow_ && std::ranges::any_of(flow_->kept_at, is_in_frame);
  }

  const symbols::Binary& binary_;
  const std::vector<SourceFrame>& frames_;
  std::vector<Signature> signatures_;
  std::optional<ResultFlow> flow_;
};

}  // namespace

std::vector<AllocationFrame> frames_of_call(const Call& call) {
  using enum AllocationFrame::FrameKind;
  const bool in_runtime =
      call.module != nullptr && symbols::is_runtime_library(call.module->name());
  if (call.return_address == 0) {
    return {{.kind = in_runtime ? kLibrary : kOwn}};
  }
  const symbols::Binary& binary = *call.module->binary();
  const auto symbol = binary.functions().find(call.return_address - 1);
  if (in_runtime) {
    return {{kLibrary, symbol ? symbols::demangle(symbol->name) : ""}};
  }
  std::vector<SourceFrame> sources = binary.source_frames(call.return_address - 1);
  sources.resize(std::max<std::size_t>(sources.size(), 1));
  if (symbol && sources.back().function.empty()) {
    sources.back().function = symbol->name;
    // A line table alone does not say that a system header's line was inlined here.
    if (sources.size() == 1 && symbols::is_system_source(sources.back().file)) {
      sources.back() = {.function = sources.back().function};
    }
  }
  std::optional<WrapperDetector> detector;
  std::vector<AllocationFrame> frames;
  for (const SourceFrame& source : sources) {
    AllocationFrame& frame =
        frames.emplace_back(AllocationFrame{kLibrary, symbols::demangle(source.function)});
    if (source.line != 0 && !source.file.empty()) {
      frame.line = file_and_line(source);
    }
    if (!symbols::is_system_frame(source)) {
      if (!detector) {
        detector.emplace(binary, call.return_address, sources);
      }
      frame.kind = detector->is_wrapper(frames.size() - 1, frame.function) ? kWrapper : kOwn;
      frame.serves_memory = detector->serves_memory(frames.size() - 1, frame.function);
      frame.sizes_a_struct = detector->sizes_a_struct(frames.size() - 1);
    }
  }
  return frames;
}

std::string_view library_pool_of(const AllocationFrame& frame) {
  constexpr auto kPools = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"std::pmr::monotonic_buffer_resource::", "a std::pmr::monotonic_buffer_resource"},
      {"std::pmr::synchronized_pool_resource::", "a std::pmr::synchronized_pool_resource"},
      {"std::pmr::unsynchronized_pool_resource::", "a std::pmr::unsynchronized_pool_resource"},
      {"__gnu_cxx::__pool_alloc_base::", "a __gnu_cxx::__pool_alloc"},
      {"_obstack_", "an obstack"},
  });
  const auto* const pool = std::ranges::find_if(
      kPools, [&](const auto& each) { return frame.function.starts_with(each.first); });
  return pool != kPools.end() ? pool->second : "";
}

// Such a stack starts in the function that calls jemalloc's hooks.
std::size_t calls_inside_allocator(std::span<const Call> calls) {
  constexpr auto kFunctions = std::to_array<std::string_view>(
      {"malloc", "calloc", "realloc", "posix_memalign", "aligned_alloc", "memalign", "valloc",
       "pvalloc", "mallocx", "rallocx", "xallocx", "do_rallocx", "do_realloc_nonnull_zero"});
  constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"je_", "_Znw", "_Zna", "_Z13fallback_impl", "_Z7newImpl", "_Z14alignedNewImpl"});
  const auto symbol_of = [](const Call& call) {
    const auto symbol = call.return_address != 0
                            ? call.module->binary()->functions().find(call.return_address - 1)
                            : std::nullopt;
    return symbol ? symbol->name.substr(0, symbol->name.find('.')) : "";
  };
  if (calls.empty() || !symbol_of(calls.front()).starts_with("je_hook_invoke_")) {
    return 0;
  }
  const auto outside = std::ranges::find_if(calls, [&](const Call& call) {
    const std::string_view symbol = symbol_of(call);
    return std::ranges::none_of(kPrefixes,
                                [&](auto prefix) { return symbol.starts_with(prefix); }) &&
           std::ranges::find(kFunctions, symbol) == kFunctions.end();
  });
  return static_cast<std::size_t>(outside - calls.begin());
}

}  // namespace memprof::access
