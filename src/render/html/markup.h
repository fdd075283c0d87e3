#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "choices.h"
#include "memprof/table/page.h"

namespace memprof::render {

inline constexpr std::size_t kLargestPageBytes = 5'000'000;

// What a page may spend, which is lowered until it fits.
struct PageBudget {
  std::size_t name_bytes;
  std::size_t rows;  // of each table
  bool has_cube = true;
};

// Builds HTML. Only a literal can become markup: every other string goes through text(), so no
// name from a recording can be anything but text.
class Markup {
 public:
  struct Literal {
    consteval Literal(const char* literal) : text(literal) {}
    std::string_view text;
  };

  Markup(PageBudget budget, const Choices& choices) : budget_(budget), choices_(choices) {}

  Markup& tags(Literal markup);
  Markup& number(std::uint64_t value);
  // With commas between, and nothing for a zero.
  Markup& numbers(std::span<const std::uint64_t> values);
  // For an element or an attribute in double quotes. Very long text loses its middle.
  Markup& text(std::string_view raw);
  // A long name is shortened, and opens to show the whole. With a `choice`, it sets the filter.
  Markup& name(std::string_view raw, std::optional<Choice> choice = std::nullopt);
  // A line of source, with spaces for its tabs.
  Markup& code(std::string_view raw);
  Markup& paragraphs(const std::vector<std::string>& sentences);

  const PageBudget& budget() const { return budget_; }
  std::optional<Choice> choice_for(std::string_view key, std::string_view name) const {
    return budget_.has_cube ? choices_.find(key, name) : std::nullopt;
  }
  // Then the page will be built again, and need not be finished.
  bool is_over_budget() const { return html_.size() >= kLargestPageBytes; }
  const std::string& html() const { return html_; }

 private:
  void escape(std::string_view shown);
  void escape_name(std::string_view shown);

  PageBudget budget_;
  const Choices& choices_;
  std::string html_;
};

// Each is complete without the page's script, except that only the script draws pictures.
void add_block(Markup& out, const table::Table& table);
void add_block(Markup& out, const table::Figure& figure);

// These are only data for the script.
void add_block(Markup& out, const table::SourceListing& listing);
void add_picture(Markup& out, const table::FlameGraph& graph);
void add_cube(Markup& out, const table::Cube& cube);

}  // namespace memprof::render
