#pragma once

#include "architecture.h"

// The members of Architecture for arm64.
namespace memprof::decode::arm64 {

std::optional<Instruction> decode(Bytes code);
std::optional<Effect> effect(Bytes code, std::uint64_t address);
std::optional<std::string> text(Bytes code, std::uint64_t address);
bool lay_out(FunctionLayout& layout, const CodeImage& image);
void find_references(Bytes code, std::uint64_t address, CodeReferences& found);

}  // namespace memprof::decode::arm64
