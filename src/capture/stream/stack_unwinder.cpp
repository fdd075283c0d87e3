#include "stream/stack_unwinder.h"

#include "memprof/abi/user_registers.h"
#include "memprof/unwind/sampled_stack.h"

namespace memprof::capture {

void StackUnwinder::unwind(const abi::EventAttr& attr, abi::Sample& sample) {
  sample.callchain = unwind::unwind_sample(
      attr.sample_regs_user == abi::kUserRegistersArm64 ? unwind::kArm64 : unwind::kX86, attr,
      sample, [&](std::uint64_t address) { return rule_at(sample.pid, address); }, chain_);
}

unwind::FrameRule StackUnwinder::rule_at(std::uint32_t pid, std::uint64_t address) {
  ExecutableMapping* const mapping = tasks_.find_code(pid, address);
  if (mapping == nullptr) {
    return {.kind = unwind::FrameRule::kNotCode};
  }
  MappedCode* const code = files_.code_of(*mapping, pid);
  return code != nullptr
             ? code->rule_at(address - mapping->record.start + mapping->record.file_offset)
             : unwind::FrameRule{};
}

}  // namespace memprof::capture
