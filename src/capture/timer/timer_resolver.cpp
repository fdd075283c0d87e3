#include "timer/timer_resolver.h"

#include <utility>

#include "memprof/abi/data_source.h"
#include "memprof/decode/access_finder.h"

namespace memprof::capture {
namespace {

// A call chain starts at the sampled address, so it must move with it.
Bytes with_innermost_frame(Bytes chain, std::uint64_t ip, ByteBuffer& storage) {
  storage.clear();
  storage.append(chain);
  for (std::size_t offset = 0; offset < chain.size(); offset += sizeof ip) {
    if (load<std::uint64_t>(&chain[offset]) < abi::kContextFirst) {
      storage.patch(offset, ip);
      break;
    }
  }
  return storage.bytes();
}

}  // namespace

TimerResolver::TimerResolver(LiveTasks& tasks, MappedFiles files, abi::AccessTypes shown)
    : tasks_(tasks), files_(std::move(files)), shown_(shown) {}

decode::RebuiltAccess TimerResolver::rebuild(const abi::Sample& sample, abi::CpuMode mode) {
  if (mode == abi::CpuMode::kUser) {
    return rebuild_at(sample.ip, sample);
  }
  // While the kernel handles a fault, the user registers are those of the faulting instruction.
  if (const auto resumed = decode::resumed_instruction(sample.user_regs)) {
    if (decode::RebuiltAccess fault = rebuild_at(*resumed, sample); fault.is_fault) {
      fault.ip = sample.ip;
      return fault;
    }
  }
  return {.ip = sample.ip, .gap = decode::TimerGap::kKernel};
}

decode::RebuiltAccess TimerResolver::rebuild_at(std::uint64_t ip, const abi::Sample& sample) {
  const auto gap = [&](decode::TimerGap reason) {
    return decode::RebuiltAccess{
        .ip = ip,
        .gap = reason,
        .is_fault = decode::resumed_instruction(sample.user_regs).has_value()};
  };
  if (sample.regs_abi != abi::kRegsAbi64) {
    return gap(decode::TimerGap::kUnsupported);
  }
  ExecutableMapping* mapping = tasks_.find_code(sample.pid, ip);
  if (mapping == nullptr) {
    return gap(decode::TimerGap::kUnreadable);
  }
  const abi::MmapRecord& record = mapping->record;
  if (!has_code_of_file(record)) {
    return gap(decode::TimerGap::kNoFunction);
  }
  MappedCode* code = files_.code_of(*mapping, sample.pid);
  if (code == nullptr) {
    // Some JIT compilers write their code to a memfd.
    return gap(record.path.starts_with("/memfd:") ? decode::TimerGap::kNoFunction
                                                  : decode::TimerGap::kUnreadable);
  }
  return code->rebuild(ip - record.start + record.file_offset, ip, sample.user_regs);
}

ResolvedTick TimerResolver::resolve(abi::Sample& sample, abi::CpuMode mode) {
  decode::RebuiltAccess access = rebuild(sample, mode);
  if (access.gap != decode::TimerGap::kNotMemory && !abi::selects(shown_, access.op)) {
    access = {.ip = sample.ip, .gap = access.gap, .is_fault = access.is_fault};
  }
  if (access.ip != sample.ip) {
    sample.callchain = with_innermost_frame(sample.callchain, access.ip, call_chain_);
  }
  sample.ip = access.ip;
  sample.addr = access.address;
  abi::DataSource source{.op = access.op};
  if (access.is_fault) {
    source.dtlb = abi::kTlbMiss | abi::kTlbFault;
  }
  sample.data_src = source.pack();
  return {access.gap, access.same_object};
}

}  // namespace memprof::capture
