#pragma once

#include "architecture.h"

// The members of Architecture for x86-64.
namespace memprof::decode::x86 {

std::optional<Instruction> decode(Bytes code);
std::optional<Effect> effect(Bytes code, std::uint64_t address);
std::optional<std::string> text(Bytes code, std::uint64_t address);
bool lay_out(FunctionLayout& layout, const CodeImage& image);
void find_references(Bytes code, std::uint64_t address, CodeReferences& found);
std::vector<std::uint64_t> short_branches_to(std::uint64_t target, const CodeImage& image);

}  // namespace memprof::decode::x86
