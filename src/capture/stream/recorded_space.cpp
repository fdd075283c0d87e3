#include "stream/recorded_space.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <string>

#include "stream/pieces.h"

namespace memprof::capture {

RecordedSpace::Contents RecordedSpace::Contents::of(const abi::MmapRecord& mapping) {
  if (mapping.inode == 0 && mapping.build_id.empty()) {
    return {};
  }
  return {.inode = std::max<std::uint64_t>(mapping.inode, 1),
          .path_hash = std::hash<std::string>()(mapping.path),
          .file_base = mapping.start - mapping.file_offset};
}

// A file's path changes when it is renamed or deleted, and on overlayfs it has two inodes.
bool RecordedSpace::Contents::same_as(const Contents& other) const {
  return file_base == other.file_base && (inode == other.inode || path_hash == other.path_hash);
}

void RecordedSpace::add(std::uint64_t time, const abi::MmapRecord& mapping) {
  const std::uint64_t end = mapping.start + mapping.length;
  if (end <= mapping.start) {
    return;
  }
  const Contents contents = Contents::of(mapping);
  const auto bss = contents.inode == 0 ? bss_at(mapping.start) : std::nullopt;
  if (pieces_.use_count() > 1) {
    pieces_ = std::make_shared<Pieces>(*pieces_);
  }
  const bool may_precede_bss = (mapping.prot & abi::kProtWrite) != 0 || mapping.prot == 0;
  const bool is_private_file = contents.inode != 0 && (mapping.flags & abi::kMapShared) == 0;
  lay_piece(
      *pieces_, mapping.start,
      {end, time, may_precede_bss, contents, bss,
       is_private_file ? std::make_shared<DatedMapping>(DatedMapping{time, mapping}) : nullptr});
}

std::shared_ptr<const DatedMapping> RecordedSpace::file_at(std::uint64_t address) const {
  const Piece* piece = piece_at(*pieces_, address);
  return piece != nullptr ? piece->file : nullptr;
}

std::vector<std::shared_ptr<const DatedMapping>> RecordedSpace::files_around(
    std::uint64_t address) const {
  constexpr int kMostSteps = 8;
  std::vector<std::shared_ptr<const DatedMapping>> files;
  const auto add_first = [&](auto piece, const auto& end) {
    for (int step = 0; step < kMostSteps && piece != end; ++step, ++piece) {
      if (const auto& file = piece->second.file) {
        files.push_back(file);
        return;
      }
    }
  };
  add_first(std::make_reverse_iterator(pieces_->lower_bound(address)), pieces_->rend());
  add_first(pieces_->upper_bound(address), pieces_->end());
  return files;
}

// A loader maps a library's file over its whole span, then its data and .bss over the end of
// that. The kernel reports the .bss again whenever it merges with a neighbour.
std::optional<RecordedSpace::Bss> RecordedSpace::bss_at(std::uint64_t start) const {
  const Piece* below = piece_at(*pieces_, start - 1);
  const Piece* replaced = piece_at(*pieces_, start);
  if (below == nullptr || replaced == nullptr || below->contents.inode == 0) {
    return std::nullopt;
  }
  const bool is_bss =
      (below->may_precede_bss && replaced->contents.inode == below->contents.inode) ||
      (replaced->bss && replaced->bss->segment.same_as(below->contents));
  return is_bss ? std::optional(Bss{start, below->contents}) : std::nullopt;
}

bool RecordedSpace::shows(const MapsSnapshot& snapshot, std::uint64_t address,
                          const Contents& contents) {
  const auto next =
      std::ranges::upper_bound(snapshot.mappings, address, {}, &abi::MmapRecord::start);
  return next != snapshot.mappings.begin() && address - next[-1].start < next[-1].length &&
         contents.same_as(Contents::of(next[-1]));
}

bool RecordedSpace::is_stale(const Piece& piece, const Contents& actual,
                             const MapsSnapshot& snapshot) {
  return piece.time <= snapshot.taken_after &&
         ((!snapshot.only_fills_gaps && !piece.contents.same_as(actual)) ||
          (piece.bss && !shows(snapshot, piece.bss->start - 1, piece.bss->segment)));
}

// While a library's code ran, its data was still there.
std::uint64_t RecordedSpace::last_run_of_unloaded_code(const MapsSnapshot& snapshot) const {
  std::uint64_t last = 0;
  for (const auto& [page, time] : snapshot.code_times) {
    const Piece* code = piece_at(*pieces_, page);
    if (code != nullptr && code->contents.inode != 0 && code->time <= time &&
        !shows(snapshot, page, code->contents)) {
      last = std::max(last, time);
    }
  }
  return last;
}

// The kernel merges a moved block with its neighbours, and those keep the names that they have.
void RecordedSpace::find_unexplained(const abi::MmapRecord& actual, const MapsSnapshot& snapshot,
                                     std::uint64_t unloaded_after,
                                     std::vector<DatedMapping>& found) const {
  const Contents contents = Contents::of(actual);
  const std::uint64_t end = actual.start + actual.length;
  bool continues = false;
  for (std::uint64_t start = actual.start, stop = 0; start < end; start = stop) {
    const Piece* piece = piece_at(*pieces_, start);
    if (piece != nullptr) {
      stop = std::min(end, piece->end);
    } else {
      const auto next = pieces_->upper_bound(start);
      stop = next == pieces_->end() ? end : std::min(end, next->first);
    }
    if (piece != nullptr && !is_stale(*piece, contents, snapshot)) {
      continues = false;
      continue;
    }
    if (!continues) {
      abi::MmapRecord& part = found.emplace_back(snapshot.earliest_date, actual).mapping;
      // A block that starts just where a .bss did would be taken for it.
      part.start = contents.inode == 0 && piece != nullptr && piece->bss && bss_at(start)
                       ? start - kSmallestPage
                       : start;
      part.file_offset = contents.inode == 0 ? 0 : start - contents.file_base;
      continues = true;
    }
    DatedMapping& stretch = found.back();
    stretch.mapping.length = stop - stretch.mapping.start;
    if (piece != nullptr) {
      stretch.time = std::max({stretch.time, piece->time + 1, unloaded_after + 1});
    }
  }
}

std::vector<DatedMapping> RecordedSpace::reconcile(const MapsSnapshot& snapshot) {
  const std::uint64_t unloaded_after = last_run_of_unloaded_code(snapshot);
  std::vector<DatedMapping> found;
  for (const abi::MmapRecord& actual : snapshot.mappings) {
    if (actual.prot != 0 && !actual.executable()) {
      find_unexplained(actual, snapshot, unloaded_after, found);
    }
  }
  for (const DatedMapping& stretch : found) {
    add(stretch.time, stretch.mapping);
  }
  return found;
}

}  // namespace memprof::capture
