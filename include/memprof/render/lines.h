#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/base/memo.h"
#include "memprof/render/render.h"

namespace memprof::render {

// Makes a line of each row, for listings of millions. Each thread needs a copy of its own.
class LineFormatter {
 public:
  LineFormatter(const Format& format, std::vector<table::CodedColumn> columns);

  // Empty if the format has none.
  std::string heading() const;
  // Takes whole rows, end to end.
  std::string operator()(std::span<const std::uint64_t> codes);

 private:
  // A cell's text, with what stands between it and the next.
  struct Piece {
    std::uint32_t start = 0;
    std::uint32_t size = 0;
  };

  Piece add_piece(std::string& texts, std::size_t column, std::uint64_t code) const;
  void find_pieces(std::span<const std::uint64_t> codes);
  std::string_view join_pieces();

  LineSyntax syntax_;
  std::vector<table::CodedColumn> columns_;
  std::vector<Memo<Piece>> kept_pieces_;  // by column and code, for the columns that repeat
  std::string kept_texts_;
  // Of the rows in hand.
  std::vector<Piece> pieces_;
  std::string other_texts_;
  std::string joined_;
};

}  // namespace memprof::render
