#include "memprof/render/lines.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "memprof/base/invariant.h"

namespace memprof::render {
namespace {

// Most pieces are short, and copying a fixed number of bytes takes no call. So every text that is
// copied from or to has this many to spare at its end.
constexpr std::size_t kCopiedBytes = 48;
constexpr std::size_t kLinesAtOnce = 32;
constexpr std::size_t kMostPiecesInCache = 1000;

}  // namespace

LineFormatter::LineFormatter(const Format& format, std::vector<table::CodedColumn> columns)
    : syntax_(format.lines()),
      columns_(std::move(columns)),
      kept_pieces_(columns_.size(), Memo<Piece>(8)),
      kept_texts_(kCopiedBytes, '\0') {}

std::string LineFormatter::heading() const {
  std::string line;
  for (std::size_t column = 0; syntax_.has_heading && column < columns_.size(); ++column) {
    line += columns_[column].column.key;
    line += column + 1 < columns_.size() ? syntax_.separator : '\n';
  }
  return line;
}

LineFormatter::Piece LineFormatter::add_piece(std::string& texts, std::size_t column,
                                              std::uint64_t code) const {
  const std::size_t start = texts.size();
  if (column == 0) {
    texts += syntax_.start;
  }
  syntax_.append_field(texts, columns_[column].column, columns_[column].cell_of(code));
  if (column + 1 < columns_.size()) {
    texts += syntax_.separator;
  } else {
    texts += syntax_.end;
  }
  invariant(texts.size() <= UINT32_MAX);
  return {static_cast<std::uint32_t>(start), static_cast<std::uint32_t>(texts.size() - start)};
}

// A column at a time, so that the cache misses of several lines overlap.
void LineFormatter::find_pieces(std::span<const std::uint64_t> codes) {
  const std::size_t width = columns_.size();
  pieces_.resize(codes.size());
  other_texts_.clear();
  for (std::size_t column = 0; column < width; ++column) {
    if (!columns_[column].repeats) {
      for (std::size_t at = column; at < codes.size(); at += width) {
        pieces_[at] = add_piece(other_texts_, column, codes[at]);
      }
      continue;
    }
    Memo<Piece>& kept = kept_pieces_[column];
    const bool outgrows_cache = kept.size() > kMostPiecesInCache;
    for (std::size_t at = column; outgrows_cache && at < codes.size(); at += width) {
      kept.prefetch(codes[at]);
    }
    for (std::size_t at = column; at < codes.size(); at += width) {
      pieces_[at] = kept.get(codes[at], [&] {
        kept_texts_.resize(kept_texts_.size() - kCopiedBytes);
        const Piece piece = add_piece(kept_texts_, column, codes[at]);
        kept_texts_.append(kCopiedBytes, '\0');
        return piece;
      });
      if (outgrows_cache) {
        __builtin_prefetch(&kept_texts_[pieces_[at].start]);
        __builtin_prefetch(&kept_texts_[pieces_[at].start + pieces_[at].size]);
      }
    }
  }
  other_texts_.append(kCopiedBytes, '\0');
}

std::string_view LineFormatter::join_pieces() {
  std::size_t size = 0;
  for (const Piece& piece : pieces_) {
    size += piece.size;
  }
  joined_.resize(std::max(joined_.size(), size + kCopiedBytes));
  char* to = joined_.data();
  const std::array texts{other_texts_.data(), kept_texts_.data()};
  const std::span<const table::CodedColumn> columns = columns_;
  for (std::span<const Piece> rest = pieces_; !rest.empty(); rest = rest.subspan(columns.size())) {
    for (std::size_t column = 0; column < columns.size(); ++column) {
      const Piece piece = rest[column];
      const char* const from = texts[columns[column].repeats ? 1 : 0] + piece.start;
      if (piece.size <= kCopiedBytes) {
        std::memcpy(to, from, kCopiedBytes);
      } else {
        std::memcpy(to, from, piece.size);
      }
      to += piece.size;
    }
  }
  return {joined_.data(), size};
}

std::string LineFormatter::operator()(std::span<const std::uint64_t> codes) {
  std::string lines;
  while (!codes.empty()) {
    const auto some = codes.first(std::min(codes.size(), kLinesAtOnce * columns_.size()));
    find_pieces(some);
    const std::string_view joined = join_pieces();
    if (lines.empty()) {
      lines.reserve(joined.size() * (codes.size() / some.size()) * 5 / 4);
    }
    lines += joined;
    codes = codes.subspan(some.size());
  }
  return lines;
}

}  // namespace memprof::render
