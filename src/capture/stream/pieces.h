#pragma once

#include <cstdint>
#include <iterator>
#include <map>
#include <utility>

// An address space as the parts of its mappings that no later one has replaced. They are keyed by
// their starts, each has an `end`, and none overlap.
namespace memprof::capture {

// Null if there is none.
template <typename Piece>
const Piece* piece_at(const std::map<std::uint64_t, Piece>& pieces, std::uint64_t address) {
  const auto next = pieces.upper_bound(address);
  const Piece* piece = next == pieces.begin() ? nullptr : &std::prev(next)->second;
  return piece != nullptr && address < piece->end ? piece : nullptr;
}

// Older pieces keep what lies outside the new one, which is not empty.
template <typename Piece>
void lay_piece(std::map<std::uint64_t, Piece>& pieces, std::uint64_t start, Piece piece) {
  for (const std::uint64_t edge : {start, piece.end}) {
    if (const Piece* cut = piece_at(pieces, edge); cut != nullptr && !pieces.contains(edge)) {
      std::prev(pieces.emplace(edge, *cut).first)->second.end = edge;
    }
  }
  pieces.erase(pieces.lower_bound(start), pieces.lower_bound(piece.end));
  pieces.emplace(start, std::move(piece));
}

}  // namespace memprof::capture
