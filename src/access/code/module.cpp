#include "memprof/access/module.h"

#include <utility>

#include <fmt/format.h>

#include "memprof/decode/effect.h"
#include "memprof/decode/instruction.h"
#include "memprof/symbols/demangle.h"
#include "memprof/symbols/jit_formats.h"

namespace memprof::access {
namespace {

std::optional<std::string> disassemble(const symbols::ElfFile& image, std::uint64_t address) {
  const auto set = decode::instruction_set_of(image.is_64_bit(), image.machine());
  return set ? decode::instruction_text(*set, image.read(address, decode::kMaxInstructionBytes),
                                        address)
             : std::nullopt;
}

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

}  // namespace

std::string file_and_line(const symbols::SourceFrame& frame) {
  return fmt::format("{}:{}", frame.file.substr(frame.file.rfind('/') + 1), frame.line);
}

Module::Module(Source source, std::uint32_t index, NamePool& names)
    : source_(std::move(source)), index_(index), names_(names) {}

const symbols::Binary* Module::binary() {
  if (!loaded_.load(std::memory_order_acquire)) {
    std::call_once(once_, [this] {
      located_ = source_.locate();
      if (located_->binary) {
        types_.emplace(*located_->binary);
        function_names_ = NameCache(located_->binary->functions().size());
        variable_names_ = NameCache(located_->binary->objects().size());
      }
      loaded_.store(true, std::memory_order_release);
    });
  }
  return located_->binary.get();
}

const symbols::ElfFile* Module::image() {
  return binary() != nullptr ? binary()->image() : nullptr;
}

types::DebugTypes* Module::types() { return binary() != nullptr ? &*types_ : nullptr; }

std::optional<std::uint64_t> Module::address_of(std::uint64_t place) {
  if (binary() == nullptr) {
    return std::nullopt;
  }
  return source_.is_file ? image()->address_at_offset(place) : place - located_->shift;
}

NameId Module::symbol_name(const symbols::SymbolTable& table, NameCache& cache,
                           std::uint64_t address) {
  const auto index = table.index_at(address);
  if (!index) {
    return kNoName;
  }
  NameId name = cache[*index].load(std::memory_order_relaxed);
  if (name == kNoName) {
    name = names_.name(symbols::demangle(table[*index].name));
    cache[*index].store(name, std::memory_order_relaxed);
  }
  return name;
}

NameId Module::function_at_address(std::uint64_t address) {
  if (const NameId name = symbol_name(binary()->functions(), function_names_, address)) {
    return name;
  }
  const auto bounds = binary()->function_bounds(address);
  return bounds ? names_.nameless_function(fmt::format("{}+{:#x}", source_.name, bounds->start))
                : kNoName;
}

NameId Module::function(std::uint64_t place) {
  const auto address = address_of(place);
  return address ? function_at_address(*address) : kNoName;
}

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

NameId Module::instruction(std::uint64_t place) {
  const auto address = address_of(place);
  if (!address) {
    return names_.hint(
        fmt::format("{} {} {:#x}", source_.name, source_.is_file ? "at offset" : "at", place));
  }
  const auto symbol = binary()->functions().find(*address);
  std::string text =
      symbol ? fmt::format("{}+{:#x}", names_[function(place)].text, *address - symbol->start)
             : fmt::format("{}+{:#x}", source_.name, *address);
  if (const auto code = image() != nullptr ? disassemble(*image(), *address) : std::nullopt) {
    text += ": " + *code;
  }
  return names_.name(std::move(text));
}

std::vector<symbols::SourceFrame> Module::frames_at(std::uint64_t address) {
  if (!located_->jitdump) {
    return binary()->source_frames(address);
  }
  const auto frame = located_->jitdump->line_at(address);
  return frame ? std::vector{*frame} : std::vector<symbols::SourceFrame>();
}

NameId Module::source_line(std::uint64_t place) {
  std::string text;
  if (const auto address = address_of(place)) {
    const char* link = " inlined at ";
    for (const symbols::SourceFrame& frame : frames_at(*address)) {
      text += (text.empty() ? "" : std::exchange(link, ", ")) + file_and_line(frame);
    }
  }
  if (!text.empty()) {
    return names_.name(std::move(text));
  }
  const NameId where = function(place);
  return where == kNoName || names_[where].is_hint ? where
                                                   : names_.hint("in " + names_[where].text);
}

std::vector<symbols::SourceFrame> Module::source_frames(std::uint64_t place) {
  std::vector<symbols::SourceFrame> frames;
  if (const auto address = address_of(place)) {
    frames = frames_at(*address);
  }
  for (symbols::SourceFrame& frame : frames) {
    frame.function = symbols::demangle(frame.function);
  }
  return frames;
}

std::string Module::build_id() {
  return source_.build_id.empty() && image() != nullptr ? image()->build_id() : source_.build_id;
}

NameId Module::variable(std::uint64_t address) {
  return binary() != nullptr
             ? symbol_name(binary()->objects(), variable_names_, address - located_->shift)
             : kNoName;
}

}  // namespace memprof::access
