#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "formats.h"
#include "memprof/base/cpu_list.h"
#include "memprof/base/text.h"

namespace memprof::render {
namespace {

struct PlainText {
  std::string operator()(table::Unknown /*unknown*/) const { return {}; }
  std::string operator()(const std::string& text) const { return text; }
  std::string operator()(std::uint64_t number) const { return fmt::to_string(number); }
  std::string operator()(double number) const { return fmt::to_string(number); }
  std::string operator()(bool truth) const { return truth ? "true" : "false"; }
  std::string operator()(table::Hex hex) const { return fmt::format("{:#x}", hex.value); }
  std::string operator()(table::Share share) const { return fmt::format("{:.6f}", share.value); }
  std::string operator()(const table::Unnamed& unnamed) const { return unnamed.hint; }
  std::string operator()(const table::IdList& ids) const { return cpu_list_text(ids); }
};

// Something is never rounded to nothing, nor most to all.
std::string percent_text(double share, int decimals) {
  const double step = std::pow(10.0, -decimals);
  const double percent = 100 * share;
  if (percent > 0 && percent < step / 2) {
    return fmt::format("<{:.{}f}%", step, decimals);
  }
  if (percent < 100 && percent >= 100 - step / 2) {
    return fmt::format(">{:.{}f}%", 100 - step, decimals);
  }
  return fmt::format("{:.{}f}%", percent, decimals);
}

std::string decimal_text(double number, int decimals) {
  const std::string text = fmt::format("{:.{}f}", number, decimals);
  const std::size_t point = std::min(text.find('.'), text.size());
  const auto whole = parse_unsigned(std::string_view(text).substr(0, point));
  return whole ? with_commas(*whole) + text.substr(point) : text;
}

}  // namespace

std::string plain_text(const table::Cell& cell) { return std::visit(PlainText{}, cell); }

std::string readable_text(const table::Column& column, const table::Cell& cell) {
  if (std::holds_alternative<table::Unknown>(cell)) {
    return column.unknown_text;
  }
  if (const auto* count = std::get_if<std::uint64_t>(&cell)) {
    return column.is_duration ? table::duration_text(*count) : with_commas(*count);
  }
  if (const auto* number = std::get_if<double>(&cell)) {
    return decimal_text(*number, column.decimals);
  }
  if (const auto* share = std::get_if<table::Share>(&cell)) {
    return percent_text(share->value, column.decimals);
  }
  if (const auto* truth = std::get_if<bool>(&cell)) {
    return *truth ? "yes" : "no";
  }
  return printable(plain_text(cell));
}

std::string remainder_label(const table::Row& row) {
  return "(" + with_commas(row.remainder_of) + " more)";
}

}  // namespace memprof::render
