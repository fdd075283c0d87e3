// The cube and what is drawn from it. As in the pictures, names are elements and numbers are data
// attributes. cube.js reads them.

#include <array>
#include <optional>
#include <vector>

#include "../formats.h"
#include "markup.h"

namespace memprof::render {
namespace {

// Each cell is its values, its item and its sums, with no zeros at the end, and then a semicolon.
void add_cells(Markup& out, const std::vector<table::CubeCell>& cells) {
  out.tags(" data-cells=\"");
  std::vector<std::uint64_t> numbers;
  for (const auto& [values, item, sums] : cells) {
    numbers.assign(values.begin(), values.end());
    numbers.insert(numbers.end(), {item, sums.amount, sums.samples, sums.events, sums.most_events,
                                   sums.latencies, sums.cpu_ns});
    numbers.insert(numbers.end(), sums.causes.begin(), sums.causes.end());
    while (!numbers.empty() && numbers.back() == 0) {
      numbers.pop_back();
    }
    out.numbers(numbers).tags(";");
  }
  out.tags("\"");
}

// Only the values of a key with an `index` in the cube can be chosen.
void add_key(Markup& out, const table::CubeKey& key, std::optional<std::size_t> index) {
  out.tags("<ul data-key=\"").text(key.column.key).tags("\" data-title=\"").text(key.column.title);
  out.tags("\">\n");
  for (std::size_t place = 0; place < key.values.size(); ++place) {
    const auto& [name, selects] = key.values[place];
    out.tags("<li");
    if (std::holds_alternative<table::Unknown>(name)) {
      out.tags(" class=\"vague unknown\"");
    } else if (std::holds_alternative<table::Unnamed>(name)) {
      out.tags(" class=\"vague\"");
    }
    std::optional<Choice> choice;
    if (index && !selects.empty()) {
      choice = Choice{*index, place};
      out.tags(" data-selects=\"")
          .numbers(std::vector<std::uint64_t>(selects.begin(), selects.end()));
      out.tags("\"");
    }
    out.tags(">").name(readable_text(key.column, name), choice).tags("</li>\n");
  }
  out.tags("</ul>\n");
}

}  // namespace

void add_cube(Markup& out, const table::Cube& cube) {
  out.tags("<div id=\"cube\" hidden data-wait-title=\"").text(cube.wait_title);
  out.tags("\">\n");
  for (std::size_t key = 0; key < cube.keys.size(); ++key) {
    add_key(out, cube.keys[key], key);
  }
  add_key(out, cube.levels, std::nullopt);
  for (const std::string& cause : cube.causes) {
    out.tags("<i>").text(cause).tags("</i>");
  }
  for (const table::Cube::Event& event : cube.events) {
    add_cells(out.tags("\n<p"), event.cells);
    out.tags(">").text(event.name).tags("</p>");
  }
  out.tags("</div>\n");
}

void add_picture(Markup& out, const table::FlameGraph& graph) {
  out.tags("<div class=\"flame-graph\" data-measure=\"").text(graph.measure);
  out.tags("\" data-frames=\"");
  for (const auto& [caller, name, is_remainder] : graph.frames) {
    out.numbers(std::array<std::uint64_t, 3>{caller, name, is_remainder ? 1U : 0U}).tags(";");
  }
  add_cells(out.tags("\""), graph.cells);
  out.tags("><ul hidden>\n");
  for (const std::string& name : graph.names) {
    out.tags("<li>").name(name).tags("</li>\n");
  }
  out.tags("</ul></div>\n");
}

void add_block(Markup& out, const table::SourceListing& listing) {
  add_cells(out.tags("<div class=\"block source\""), listing.cells);
  out.tags("><h3>").name(readable_text({.unknown_text = "not known"}, listing.function),
                         out.choice_for("sym", plain_text(listing.function)));
  out.tags("</h3>\n");
  for (const std::string& warning : listing.warnings) {
    out.tags("<p class=\"warnings\">").text(warning).tags("</p>\n");
  }
  out.tags("<ol hidden>\n");
  const std::string* file = nullptr;
  for (const table::SourceListing::Line& line : listing.lines) {
    out.tags("<li value=\"").number(line.number);
    if (file == nullptr || *file != line.file) {
      out.tags("\" data-file=\"").text(line.file);
    }
    if (!line.cause.empty()) {
      out.tags("\" data-cause=\"").text(line.cause);
    }
    out.tags("\">").code(line.text).tags("</li>\n");
    file = &line.file;
  }
  out.tags("</ol></div>\n");
}

}  // namespace memprof::render
