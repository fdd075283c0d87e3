#include "memprof/capture/timer_resolver.h"

#include <utility>

#include "code_files.h"
#include "code_mappings.h"
#include "memprof/abi/data_source.h"

namespace memprof::capture {

struct TimerResolver::State {
  CodeMappings mappings;
  CodeFiles files;

  decode::RebuiltAccess rebuild(const abi::Sample& sample, abi::CpuMode mode) {
    const auto gap = [&](decode::TimerGap reason) {
      return decode::RebuiltAccess{.ip = sample.ip, .gap = reason};
    };
    if (mode != abi::CpuMode::kUser) {
      return gap(decode::TimerGap::kKernel);
    }
    if (sample.regs_abi != abi::kRegsAbi64) {
      return gap(decode::TimerGap::kUnsupported);
    }
    CodeMapping* mapping = mappings.find(sample.pid, sample.ip);
    if (mapping == nullptr) {
      return gap(decode::TimerGap::kUnreadable);
    }
    const abi::MmapRecord& record = mapping->record;
    if (!has_code_of_file(record)) {
      return gap(decode::TimerGap::kNoFunction);
    }
    if (!mapping->code) {
      mapping->code = files.open(record, sample.pid);
    }
    MappedCode* code = mapping->code->get();
    if (code == nullptr) {
      // Some JIT compilers write their code to a memfd.
      return gap(record.path.starts_with("/memfd:") ? decode::TimerGap::kNoFunction
                                                    : decode::TimerGap::kUnreadable);
    }
    return code->rebuild(sample.ip - record.start + record.file_offset, sample.ip,
                         sample.user_regs);
  }
};

TimerResolver::TimerResolver(host::HostPaths paths)
    : state_(std::make_unique<State>(State{.files = CodeFiles(std::move(paths))})) {}

TimerResolver::~TimerResolver() = default;

void TimerResolver::observe(abi::RecordView record) { state_->mappings.observe(record); }

std::optional<decode::TimerGap> TimerResolver::resolve(abi::Sample& sample, abi::CpuMode mode) {
  const decode::RebuiltAccess access = state_->rebuild(sample, mode);
  sample.ip = access.ip;
  sample.addr = access.address;
  sample.data_src = abi::DataSource{.op = access.op}.pack();
  return access.gap;
}

}  // namespace memprof::capture
