#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "memprof/abi/sample.h"
#include "memprof/unwind/frame_rule.h"

// An unwound stack is written as a call chain that perf can read. In its user part, each further
// kContextUser marker switches between callers that frame pointers led to, as the first are, and
// callers that tables gave. A last address of zero says that the stack was cut.
namespace memprof::unwind {

// By the name that uname gives a machine. Nothing for one whose stacks cannot be unwound.
std::optional<Architecture> architecture_named(std::string_view machine);

// Appends the user part of a chain. `callers` is as walk.h describes.
void put_user_chain(ByteBuffer& out, std::uint64_t ip, std::span<const std::uint64_t> callers);

using RuleAt = std::function<FrameRule(std::uint64_t address)>;

// Gives the chain of a sample that has user registers and a copy of its stack: the kernel's frames,
// then those that are unwound. A sample of a 32-bit process or a kernel thread keeps its own chain.
// The result may be in `storage`.
Bytes unwind_sample(Architecture architecture, const abi::EventAttr& attr,
                    const abi::Sample& sample, const RuleAt& rule_at, ByteBuffer& storage);

}  // namespace memprof::unwind
