#include "code_mappings.h"

#include <utility>

#include "pieces.h"

namespace memprof::capture {

void CodeMappings::observe(abi::RecordView record) {
  switch (record.type()) {
    case abi::RecordType::kMmap:
    case abi::RecordType::kMmap2:
      if (auto mmap = abi::decode_mmap(record)) {
        on_mmap(std::move(*mmap));
      }
      break;
    case abi::RecordType::kComm:
      if (const auto comm = abi::decode_comm(record)) {
        on_comm(*comm);
      }
      break;
    case abi::RecordType::kFork:
      if (const auto fork = abi::decode_task(record)) {
        on_fork(*fork);
      }
      break;
    case abi::RecordType::kExit:
      if (const auto exit = abi::decode_task(record)) {
        on_exit(*exit);
      }
      break;
    default:
      break;
  }
}

CodeMapping* CodeMappings::find(std::uint32_t pid, std::uint64_t address) {
  const auto process = processes_.find(pid);
  if (process == processes_.end()) {
    return nullptr;
  }
  const Piece* piece = piece_at(process->second.pieces, address);
  return piece == nullptr ? nullptr : piece->mapping.get();
}

void CodeMappings::on_mmap(abi::MmapRecord mmap) {
  const std::uint64_t start = mmap.start;
  const std::uint64_t end = start + mmap.length;
  if (!mmap.executable() || mmap.mode != abi::CpuMode::kUser || end <= start) {
    return;
  }
  Pieces& pieces = processes_[mmap.pid].pieces;
  lay_piece(pieces, start,
            {end, std::make_shared<CodeMapping>(CodeMapping{.record = std::move(mmap)})});
}

void CodeMappings::on_comm(const abi::CommRecord& comm) {
  Process& process = processes_[comm.pid];
  if (comm.exec) {
    process = {};
  }
  process.threads.insert(comm.tid);
}

void CodeMappings::on_fork(const abi::TaskRecord& fork) {
  Process& process = processes_[fork.pid];
  if (fork.pid != fork.parent_pid && !fork.synthesized) {
    const auto parent = processes_.find(fork.parent_pid);
    process = {.pieces = parent == processes_.end() ? Pieces() : parent->second.pieces};
  }
  process.threads.insert(fork.tid);
}

// A process outlives its first thread if that one calls pthread_exit.
void CodeMappings::on_exit(const abi::TaskRecord& exit) {
  const auto process = processes_.find(exit.pid);
  if (process != processes_.end() && process->second.threads.erase(exit.tid) != 0 &&
      process->second.threads.empty()) {
    processes_.erase(process);
  }
}

}  // namespace memprof::capture
