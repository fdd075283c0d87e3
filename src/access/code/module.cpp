#include "memprof/access/module.h"

#include <utility>

#include <fmt/format.h>

#include "memprof/symbols/demangle.h"
#include "memprof/symbols/jit_formats.h"
#include "memprof/symbols/system_source.h"

namespace memprof::access {

std::string file_and_line(const symbols::SourceFrame& frame) {
  return fmt::format("{}:{}", frame.file.substr(frame.file.rfind('/') + 1), frame.line);
}

Module::Module(Source source, std::uint32_t index, NamePool& names)
    : source_(std::move(source)), index_(index), names_(names) {}

const symbols::Binary* Module::binary() {
  if (!loaded_.load(std::memory_order_acquire)) {
    std::call_once(once_, [this] {
      loaded_binary_ = source_.cache != nullptr && !source_.identity.empty()
                           ? source_.cache->find(source_.identity)
                           : std::make_shared<LoadedBinary>();
      located_ = &loaded_binary_->load(source_.locate);
      if (located_->binary) {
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

types::DebugTypes* Module::types() {
  return binary() != nullptr ? &loaded_binary_->types() : nullptr;
}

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
  // A handler returns to the first byte of its trampoline, and a caller is sought just before.
  if (image() != nullptr && symbols::frame_rule_at(*image(), binary()->frames(), address).kind ==
                                unwind::FrameRule::kSignal) {
    return names_.name("[signal]");
  }
  const auto bounds = binary()->function_bounds(address);
  return bounds ? names_.nameless_function(fmt::format("{}+{:#x}", source_.name, bounds->start))
                : kNoName;
}

NameId Module::function(std::uint64_t place) {
  const auto address = address_of(place);
  return address ? function_at_address(*address) : kNoName;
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
  if (const std::string code = instruction_text(place); !code.empty()) {
    text += ": " + code;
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

NameId Module::own_line(std::uint64_t place) {
  if (const auto frame = listed_frame(place)) {
    return names_.name(fmt::format("{}:{}", frame->file, frame->line));
  }
  const NameId line = source_line(place);
  return line == kNoName || names_[line].is_hint ? line : names_.hint("no line");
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

std::optional<Module::OwnFrame> Module::own_frame_at(std::uint64_t address) {
  if (binary() == nullptr || symbols::is_runtime_library(name())) {
    return std::nullopt;
  }
  const std::vector<symbols::SourceFrame> frames = frames_at(address);
  for (const symbols::SourceFrame& frame : frames) {
    if (frame.line == 0 || frame.file.empty() || symbols::is_system_frame(frame)) {
      continue;
    }
    // The outermost goes by its symbol, as it does in every table.
    const NameId symbol = &frame == &frames.back() ? function_at_address(address) : kNoName;
    const bool has_symbol = symbol != kNoName && !names_[symbol].is_hint;
    return OwnFrame{has_symbol ? names_[symbol].text : symbols::demangle(frame.function),
                    file_and_line(frame), frame.file, frame.line, &frame != &frames.back()};
  }
  return std::nullopt;
}

symbols::Language Module::language_at(std::uint64_t address) {
  return binary() != nullptr ? binary()->language_at(address) : symbols::Language::kOther;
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
