// What a module's code says of calls and frames, for reading call chains.
#include <algorithm>
#include <span>
#include <string_view>

#include "memprof/access/module.h"
#include "memprof/decode/effect.h"
#include "memprof/decode/instruction.h"
#include "memprof/symbols/demangle.h"

namespace memprof::access {
namespace {

// A call, or a direct jump out of its function.
struct CodeExit {
  std::uint64_t address;  // of its last byte
  std::optional<std::uint64_t> target;
  bool is_call;
};

std::optional<std::vector<CodeExit>> exits_of(const symbols::ElfFile& image, AddressRange function,
                                              std::uint64_t most_bytes) {
  const auto set = decode::instruction_set_of(image.is_64_bit(), image.machine());
  if (!set || function.size() > most_bytes) {
    return std::nullopt;
  }
  const std::vector<std::byte> code = image.read(function.start, function.size());
  std::vector<CodeExit> exits;
  for (std::size_t offset = 0; offset < function.size();) {
    const Bytes rest = Bytes(code).subspan(offset);
    const auto effect = decode::decode_effect(*set, rest, function.start + offset);
    if (!effect) {
      return std::nullopt;
    }
    offset += effect->length;
    const bool is_call = effect->control == decode::Control::kCall;
    if (is_call || (effect->target && !function.contains(*effect->target))) {
      exits.push_back({function.start + offset - 1, effect->target, is_call});
    }
  }
  return exits;
}

// Whether x86-64 code has `push %rbp; mov %rsp, %rbp` in either encoding, or the
// `lea N(%rsp), %rbp` of Go before 1.21.
bool sets_frame_pointer(const std::vector<std::byte>& code, bool is_go) {
  const auto has = [&](std::string_view instructions) {
    return !std::ranges::search(code, std::as_bytes(std::span(instructions))).empty();
  };
  return has("\x55\x48\x89\xe5") || has("\x55\x48\x8b\xec") ||
         (is_go && (has("\x48\x8d\x2c\x24") || has("\x48\x8d\x6c\x24") || has("\x48\x8d\xac\x24")));
}

}  // namespace

std::optional<AddressRange> Module::function_around(std::uint64_t address) {
  const auto symbol = binary()->functions().find(address);
  return symbol ? AddressRange{symbol->start, symbol->start + symbol->size}
                : binary()->function_bounds(address);
}

Module::Call Module::call_to(std::optional<std::uint64_t> target, std::uint64_t place) {
  constexpr std::string_view kImport = "@plt";
  const auto symbol = target ? binary()->functions().find(*target) : std::nullopt;
  if (symbol && symbol->name.ends_with(kImport)) {
    const std::string_view name = symbol->name.substr(0, symbol->name.size() - kImport.size());
    return {place, names_.name(symbols::demangle(name)), true};
  }
  return {place, target ? function_at_address(*target) : kNoName};
}

// `to_place`, added to an address, gives its place.
std::optional<std::vector<Module::Call>> Module::find_calls(AddressRange function,
                                                            std::uint64_t to_place) {
  constexpr std::uint64_t kLongestFunction = 1 << 20;
  constexpr std::uint64_t kLongestWrapper = 512;
  const auto exits = exits_of(*image(), function, kLongestFunction);
  if (!exits) {
    return std::nullopt;
  }
  std::vector<Call> calls;
  for (const CodeExit& exit : *exits) {
    // A jump counts too, since it may be to the function's own cold part.
    calls.push_back(call_to(exit.target, exit.address + to_place));
    // A wrapper that ends with a jump leaves no frame, so what it jumps to returns here.
    const auto callee = exit.target ? function_around(*exit.target) : std::nullopt;
    const auto onward = callee ? exits_of(*image(), *callee, kLongestWrapper) : std::nullopt;
    for (const CodeExit& jump : onward.value_or(std::vector<CodeExit>())) {
      if (!jump.is_call) {
        calls.push_back(call_to(jump.target, exit.address + to_place));
      }
    }
  }
  return calls;
}

const std::vector<Module::Call>* Module::calls_around(std::uint64_t place) {
  const auto address = image() != nullptr ? address_of(place) : std::nullopt;
  const auto function = address ? function_around(*address) : std::nullopt;
  if (!function) {
    return nullptr;
  }
  const std::scoped_lock lock(calls_mutex_);
  const auto [entry, is_new] = calls_.try_emplace(function->start);
  if (is_new) {
    entry->second = find_calls(*function, place - *address);
  }
  return entry->second ? &*entry->second : nullptr;
}

unwind::FrameRule Module::frame_rule(std::uint64_t place) {
  const auto address = image() != nullptr ? address_of(place) : std::nullopt;
  return address ? symbols::frame_rule_at(*image(), binary()->frames(), *address)
                 : unwind::FrameRule{};
}

Module::FrameShape Module::frame_shape(std::uint64_t place) {
  using unwind::FrameRule;
  const auto address = image() != nullptr ? address_of(place) : std::nullopt;
  const auto architecture = address ? binary()->frames().architecture() : std::nullopt;
  if (!architecture) {
    return FrameShape::kUnknown;
  }
  const FrameRule rule = binary()->frames().rule_at(*address);
  if (rule.kind == FrameRule::kOutermost) {
    return FrameShape::kOutermost;
  }
  // Go's rules say neither where a frame pointer is, nor where a goroutine starts.
  const bool is_go = image()->section(".note.go.buildid") != nullptr;
  if (is_go && names_[function(place)].text.starts_with("runtime.goexit")) {
    return FrameShape::kOutermost;
  }
  if (rule.has_frame_record(*architecture)) {
    return FrameShape::kRecord;
  }
  if (rule.kind != FrameRule::kNone && !is_go) {
    return FrameShape::kNoRecord;
  }
  constexpr std::uint64_t kLongestPrologue = 256;
  const auto bounds = function_around(*address);
  if (!bounds || architecture != unwind::kX86) {
    return FrameShape::kUnknown;
  }
  const std::uint64_t bytes_before = std::min(*address - bounds->start, kLongestPrologue);
  return sets_frame_pointer(image()->read(bounds->start, bytes_before), is_go)
             ? FrameShape::kRecord
             : FrameShape::kNoRecord;
}

}  // namespace memprof::access
