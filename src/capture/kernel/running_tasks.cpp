#include "kernel/running_tasks.h"

#include <algorithm>
#include <fstream>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "memprof/abi/task_records.h"
#include "memprof/base/text.h"
#include "memprof/host/processes.h"
#include "memprof/host/system_files.h"
#include "memprof/symbols/build_id.h"

namespace memprof::capture {
namespace {

struct KernelText {
  std::string start_symbol;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
};

// The kernel makes this file as it is read, at some cost, so reading stops as soon as it can.
std::optional<KernelText> read_kernel_text(const host::HostPaths& paths) {
  std::ifstream symbols(paths.proc() / "kallsyms");
  KernelText text;
  for (std::string line; text.end == 0 && std::getline(symbols, line);) {
    // Many arm64 kernels list no _text.
    const bool is_start =
        line.ends_with(" _text") || (text.start == 0 && line.ends_with(" _stext"));
    if (!is_start && !line.ends_with(" _etext")) {
      continue;
    }
    const std::uint64_t address = parse_hex(line.substr(0, line.find(' '))).value_or(0);
    if (address == 0) {
      return std::nullopt;
    }
    if (is_start) {
      text = {.start_symbol = line.substr(line.rfind(' ') + 1), .start = address};
    } else {
      text.end = address;
    }
  }
  return text.start != 0 && text.end > text.start ? std::optional(text) : std::nullopt;
}

abi::MmapRecord kernel_code(std::string name, std::uint64_t start, std::uint64_t length,
                            std::string build_id) {
  return {.mode = abi::CpuMode::kKernel,
          .pid = abi::kAbsent,
          .start = start,
          .length = length,
          .build_id = std::move(build_id),
          .prot = abi::kProtRead | abi::kProtExecute,
          .path = std::move(name)};
}

}  // namespace

bool describe_process(const host::HostPaths& paths, pid_t pid, const RecordOrigin& origin,
                      ByteBuffer& out) {
  const auto process = static_cast<std::uint32_t>(pid);
  // The first thread must come first even if ids have wrapped, since its FORK starts the process.
  std::vector<pid_t> threads = host::list_threads(paths, pid);
  std::erase(threads, pid);
  threads.insert(threads.begin(), pid);

  const std::uint64_t began_ns =
      host::read_live_process(paths, pid).value_or(host::LiveProcess{}).start_time *
      host::process_clock_tick_ns();
  std::optional<pid_t> with_memory;  // which a kernel thread or an exited one is not
  for (const pid_t tid : threads) {
    const auto status = host::read_task_status(paths, tid);
    if (!status) {
      continue;
    }
    const auto thread = static_cast<std::uint32_t>(tid);
    const auto parent = static_cast<std::uint32_t>(tid == pid ? status->parent_pid : pid);
    const abi::SampleId trailer = origin.trailer(process, thread);
    abi::encode_task(out, abi::RecordType::kFork,
                     {.pid = process,
                      .parent_pid = parent,
                      .tid = thread,
                      .parent_tid = parent,
                      .time = began_ns,
                      .synthesized = true},
                     origin.layout, trailer);
    abi::encode_comm(out, {.pid = process, .tid = thread, .name = status->name}, origin.layout,
                     trailer);
    if (!with_memory && status->resident_bytes > 0) {
      with_memory = tid;
    }
  }
  std::vector<abi::MmapRecord> mappings = host::read_mappings(paths, with_memory.value_or(pid));
  for (abi::MmapRecord& mapping : mappings) {
    if (mapping.prot != 0) {
      mapping.pid = mapping.tid = process;
      abi::encode_mmap2(out, mapping, origin.layout, origin.trailer(process, process));
    }
  }
  // It may also have exited since.
  return !mappings.empty() || !with_memory || !host::has_memory(paths, *with_memory);
}

std::string hidden_mappings_note(const host::HostPaths& paths, std::span<const pid_t> pids,
                                 bool is_root) {
  constexpr std::size_t kMostNamed = 3;
  std::vector<std::string> names;
  for (const pid_t pid : pids.first(std::min(pids.size(), kMostNamed))) {
    const auto status = host::read_task_status(paths, pid);
    names.push_back(status ? fmt::format("{} (pid {})", status->name, pid)
                           : fmt::format("pid {}", pid));
  }
  return fmt::format(
      "cannot read the mappings of {}{}, whose code and data will have no names; {}",
      fmt::join(names, ", "),
      pids.size() > kMostNamed ? " and " + with_commas(pids.size() - kMostNamed) + " more" : "",
      is_root ? "even root is refused, as it is without CAP_SYS_PTRACE or by a security module"
              : "record as root, or as the owner");
}

bool describe_kernel(const host::HostPaths& paths, const RecordOrigin& origin, ByteBuffer& out) {
  const auto text = read_kernel_text(paths);
  if (!text) {
    return false;
  }
  const abi::SampleId trailer = origin.trailer(abi::kAbsent, 0);
  // As in perf, the name ends in a symbol and the offset is its address, which undoes KASLR.
  abi::MmapRecord kernel =
      kernel_code("[kernel.kallsyms]" + text->start_symbol, text->start, text->end - text->start,
                  symbols::kernel_build_id(paths.sys()));
  kernel.file_offset = text->start;
  abi::encode_mmap2(out, kernel, origin.layout, trailer);

  // "xfs 2048000 1 - Live 0xffffffffc0a00000"
  const std::string modules = host::read_text(paths.proc() / "modules").value_or("");
  std::map<std::uint64_t, std::pair<std::string, std::uint64_t>> by_start;
  for (const std::string_view line : split(modules, '\n')) {
    const auto fields = split(line, ' ');
    if (const std::uint64_t start = fields.size() < 6 ? 0 : parse_hex(fields[5]).value_or(0)) {
      by_start[start] = {std::string(fields[0]), parse_unsigned(fields[1]).value_or(0)};
    }
  }
  // From Linux 6.4 on, the size includes data that is elsewhere, and may reach the next module.
  for (const auto& [start, module] : by_start) {
    const auto& [name, size] = module;
    const auto next = by_start.upper_bound(start);
    abi::encode_mmap2(
        out,
        kernel_code('[' + name + ']', start,
                    next != by_start.end() ? std::min(size, next->first - start) : size,
                    symbols::module_build_id(name, paths.sys())),
        origin.layout, trailer);
  }
  return true;
}

}  // namespace memprof::capture
