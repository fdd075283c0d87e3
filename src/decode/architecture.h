#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "memprof/base/bytes.h"
#include "memprof/decode/code_image.h"
#include "memprof/decode/effect.h"
#include "memprof/decode/instruction.h"

namespace memprof::decode {

// One function's code, with two flags for each of its bytes.
struct FunctionLayout {
  AddressRange range;
  std::vector<std::byte> code;
  std::vector<bool> starts;   // an instruction starts here
  std::vector<bool> targets;  // the function itself may jump here

  FunctionLayout(AddressRange where, std::vector<std::byte> bytes)
      : range(where), code(std::move(bytes)), starts(code.size()), targets(code.size()) {}

  void mark_target(std::uint64_t address) {
    if (range.contains(address)) {
      targets[address - range.start] = true;
    }
  }
};

// The addresses that a stretch of code names.
struct CodeReferences {
  std::vector<std::uint64_t> targets;  // may be jumped to
  std::vector<std::uint64_t> tables;   // may hold 32-bit offsets from themselves to targets
};

// All that differs between instruction sets.
struct InstructionSetOps {
  std::optional<DecodedInstruction> (*decode)(Bytes code);
  std::optional<Effect> (*effect)(Bytes code, std::uint64_t address);
  std::optional<std::string> (*text)(Bytes code, std::uint64_t address);
  // Sets the layout's flags. False if the code is not a plain run of instructions.
  bool (*lay_out)(FunctionLayout& layout, const CodeImage& image);
  // Searches code that need not start at an instruction, so it may find too much.
  void (*find_references)(Bytes code, std::uint64_t address, CodeReferences& found);
  // The places that seem to hold a branch to `target` of a kind that find_references leaves out.
  std::vector<std::uint64_t> (*short_branches_to)(std::uint64_t target, const CodeImage& image);
};

const InstructionSetOps& ops_of(InstructionSet set);

namespace x86 {
std::optional<DecodedInstruction> decode(Bytes code);
std::optional<Effect> effect(Bytes code, std::uint64_t address);
std::optional<std::string> text(Bytes code, std::uint64_t address);
bool lay_out(FunctionLayout& layout, const CodeImage& image);
void find_references(Bytes code, std::uint64_t address, CodeReferences& found);
std::vector<std::uint64_t> short_branches_to(std::uint64_t target, const CodeImage& image);
}  // namespace x86

namespace arm64 {
std::optional<DecodedInstruction> decode(Bytes code);
std::optional<Effect> effect(Bytes code, std::uint64_t address);
std::optional<std::string> text(Bytes code, std::uint64_t address);
bool lay_out(FunctionLayout& layout, const CodeImage& image);
void find_references(Bytes code, std::uint64_t address, CodeReferences& found);
}  // namespace arm64

}  // namespace memprof::decode
