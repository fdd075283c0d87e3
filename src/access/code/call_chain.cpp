// Reads a sample's call chain. The kernel unwinds from the interrupt, and with PEBS and IBS that
// comes some instructions after the one that was sampled. By then the thread may have
//
//   stayed in the function     the chain starts in it, as it does for a clock's sample;
//   called another             the sampled function is a few frames in;
//   returned                   the chain starts in the true caller;
//   returned and called again  the true caller is second;
//   entered or left the kernel the chain starts on the other side.
//
// Where no frame is in the sampled function, its caller is the first whose code has a call to it.
//
// A frame pointer leads past any function that keeps none. So each step that one made is checked
// against the code, and a mark stands where frames may be missing.
#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "code/chain_reader.h"
#include "memprof/access/resolver.h"
#include "memprof/perfdata/heap_notes.h"
#include "memprof/symbols/system_source.h"
#include "memprof/unwind/sampled_stack.h"

namespace memprof::access {
namespace {

// How many calls deep a thread may get before a late interrupt.
constexpr std::size_t kMostLateFrames = 4;

std::uint64_t owner_of_frame(const ChainFrame& frame, const Access& access) {
  return frame.context == abi::kContextKernel ? Attribution::kKernel
         : frame.context == abi::kContextUser ? access.pid
                                              : Attribution::kGuest;
}

// What a frame's function has to do with the sampled one.
struct Kinship {
  std::optional<std::uint64_t> call;  // of it by name: the last before the frame, or else the first
  bool may_call = false;              // by a pointer, from another binary, or in unreadable code
};

Kinship calls_to(NameId sampled, const Module* sampled_module, const CodePlace& frame) {
  const std::uint64_t place = frame.address - frame.shift;
  const auto* const calls = frame.module != nullptr ? frame.module->calls_around(place) : nullptr;
  if (calls == nullptr) {
    return {.may_call = true};
  }
  Kinship kinship;
  for (const Module::Call& call : *calls) {
    if (call.callee == sampled && (!kinship.call || call.place <= place)) {
      kinship.call = call.place + frame.shift;
    }
    kinship.may_call |=
        call.callee == kNoName || (call.is_import && frame.module != sampled_module);
  }
  return kinship;
}

// Unique unless a file is larger than any address space, or there are over 65,000 of them.
std::uint64_t memo_key(const CodePlace& place) {
  return (place.address - place.shift) ^ std::uint64_t{place.module->index()} << 48;
}

}  // namespace

Resolver::LateStart Resolver::find_late_start(const Access& access,
                                              std::span<const CodePlace> frames) {
  const CodePlace sampled = sampled_place(access);
  const NameId function = function_at(sampled);
  const auto same = std::ranges::find_if(frames, [&](const CodePlace& frame) {
    return frame.module == sampled.module && function_at(frame) == function;
  });
  if (same != frames.end()) {
    return {.frames_skipped = static_cast<std::size_t>(same - frames.begin()) + 1, .callee = *same};
  }
  std::optional<std::size_t> possible;
  for (std::size_t index = 0; index < frames.size(); ++index) {
    const Kinship kinship = calls_to(function, sampled.module, frames[index]);
    if (kinship.call) {
      return {.frames_skipped = index, .call = kinship.call};
    }
    possible = kinship.may_call && !possible ? index : possible;
  }
  // With none that can have called it, no callers are better than false ones.
  return {possible.value_or(frames.empty() ? 0 : SIZE_MAX)};
}

Bytes Resolver::chain_of(const Access& access) {
  if (access.user_stack.empty()) {
    return access.callchain;
  }
  const perfdata::Recording& recording = attribution_.recording();
  const auto architecture = unwind::architecture_named(recording.features().architecture);
  const auto rule_at = [&](std::uint64_t address) {
    const CodePlace place = code_place(access.pid, address, access.clock);
    if (place.module == nullptr) {
      return unwind::FrameRule{.kind = unwind::FrameRule::kNotCode};
    }
    return rules_.get(memo_key(place),
                      [&] { return place.module->frame_rule(place.address - place.shift); });
  };
  return architecture ? unwind::unwind_sample(*architecture, recording.events()[access.event].attr,
                                              access, rule_at, unwound_)
                      : access.callchain;
}

Module::FrameShape Resolver::shape_at(const CodePlace& place) {
  if (place.module == nullptr) {
    return Module::FrameShape::kUnknown;
  }
  return shapes_.get(memo_key(place),
                     [&] { return place.module->frame_shape(place.address - place.shift); });
}

Resolver::Step Resolver::judge_step(const CodePlace& callee, const CodePlace& caller) {
  const Module::FrameShape shape = shape_at(callee);
  if (shape == Module::FrameShape::kRecord || callee.module == nullptr) {
    return Step::kCall;
  }
  return steps_.get(mix(memo_key(callee)) + memo_key(caller), [&] {
    const std::uint64_t place = caller.address - caller.shift;
    const auto* const calls = caller.module->calls_around(place);
    bool follows_call = calls == nullptr;
    bool may_call = calls == nullptr;
    for (const Module::Call& call :
         calls != nullptr ? std::span(*calls) : std::span<Module::Call>()) {
      if (call.place == place && call.callee == function_at(callee)) {
        return Step::kCall;
      }
      follows_call |= call.place == place;
      may_call |= call.place == place && (call.callee == kNoName || call.is_import);
    }
    return may_call && shape == Module::FrameShape::kUnknown ? Step::kCall
           : follows_call                                    ? Step::kPastFrames
                                                             : Step::kAstray;
  });
}

template <typename Visit>
void Resolver::visit_callers(const Access& access, Visit visit) {
  ChainReader chain(chain_of(access), access.tid, attribution_.deferred_chains());
  const bool is_in_kernel = attribution_.code_owner(access) == Attribution::kKernel;
  if (!is_in_kernel) {
    chain.skip_kernel();
  }
  const auto place_of = [&](const ChainFrame& frame) {
    return code_place(owner_of_frame(frame, access), frame.address, access.clock);
  };
  ChainReader ahead = chain;
  const std::optional<ChainFrame> innermost = ahead.next();
  if (!innermost) {
    return;
  }
  LateStart start{.frames_skipped = 1, .callee = place_of(*innermost)};
  if (auto frame = innermost; frame->address != access.ip) {
    std::array<CodePlace, kMostLateFrames> first;
    std::size_t count = 0;
    // User code calls the kernel by no name, so a kernel function's caller is not sought there.
    const std::uint64_t context = is_in_kernel ? abi::kContextKernel : frame->context;
    for (; frame && frame->context == context && count < first.size(); frame = ahead.next()) {
      first.at(count) = place_of(*frame);
      if (count != 0 && first.at(count).module == nullptr) {
        break;
      }
      ++count;
    }
    start = find_late_start(access, std::span(first).first(count));
  }
  if (start.frames_skipped == SIZE_MAX) {
    visit(cut_);
    return;
  }
  chain.skip(start.frames_skipped);
  std::optional<CodePlace> callee = start.callee;
  while (std::optional<ChainFrame> frame = chain.next()) {
    const CodePlace place = place_of(*frame);
    if (frame->is_guessed && callee && shape_at(*callee) == Module::FrameShape::kOutermost) {
      return;
    }
    const Step step = place.module == nullptr       ? Step::kAstray
                      : frame->is_guessed && callee ? judge_step(*callee, place)
                                                    : Step::kCall;
    if (step == Step::kAstray) {
      visit(cut_);
      return;
    }
    callee = place;
    frame->address = std::exchange(start.call, std::nullopt).value_or(frame->address);
    // The agent's hooks stand between a function and its real caller, under the same name.
    if ((step == Step::kPastFrames && !visit(gap_)) ||
        (!perfdata::is_agent_path(place.module->path()) &&
         !visit(frame->address == place.address ? place : place_of(*frame)))) {
      return;
    }
  }
  // Frame pointers do not say why they end.
  if (chain.follows_frame_pointers() && callee &&
      shape_at(*callee) > Module::FrameShape::kOutermost) {
    visit(cut_);
  }
}

const std::vector<NameId>& Resolver::inlined_at(const CodePlace& place) {
  const auto [entry, is_new] = inlined_.try_emplace(memo_key(place));
  if (is_new) {
    auto frames = place.module->source_frames(place.address - place.shift);
    frames.resize(std::max<std::size_t>(frames.size(), 1) - 1);
    for (const symbols::SourceFrame& frame : frames) {
      // A path has room for few functions, and a standard library's would fill it.
      if (!frame.function.empty() && !symbols::is_system_source(frame.file)) {
        entry->second.push_back(attribution_.names().name(frame.function + " [inlined]"));
      }
    }
  }
  return entry->second;
}

void Resolver::callers(const Access& access, std::span<NameId> out) {
  std::ranges::fill(out, kNoName);
  const auto add = [&](NameId name) {
    if (!out.empty()) {
      out.front() = name;
      out = out.subspan(1);
    }
  };
  visit_callers(access, [&](const CodePlace& place) {
    if (place.module != nullptr) {
      std::ranges::for_each(inlined_at(place), add);
    }
    add(function_at(place));
    return !out.empty();
  });
}

void Resolver::stack(const Access& access, std::vector<CodePlace>& out) {
  out.assign(1, sampled_place(access));
  visit_callers(access, [&](const CodePlace& place) {
    out.push_back(place);
    return true;
  });
}

}  // namespace memprof::access
