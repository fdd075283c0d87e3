#include <array>
#include <ostream>

#include "formats.h"
#include "markup.h"
#include "memprof/base/error.h"
#include "memprof/base/text.h"
#include "page_files.h"

namespace memprof::render {
namespace {

constexpr std::size_t kEveryRow = ~std::size_t{0};
constexpr auto kPageBudgets = std::to_array<PageBudget>({{4000, kEveryRow},
                                                         {500, kEveryRow},
                                                         {128, kEveryRow},
                                                         {128, 250},
                                                         {128, 50},
                                                         {64, 50},
                                                         {64, 50, false},
                                                         {64, 4, false}});

bool has_room_for(const Markup& out, const table::Section& section) {
  return out.budget().has_cube || !section.follows_filter;
}

// Should a name ever get through as markup, it could still run, load and send nothing.
void add_head(Markup& out, const table::Page& page) {
  out.tags("<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n");
  out.tags("<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; ");
  out.tags("script-src '").tags(kPageScriptHash).tags("'; style-src '").tags(kPageStyleHash);
  out.tags(
      "'; img-src data:; base-uri 'none'; form-action 'none'; "
      "require-trusted-types-for 'script'\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<link rel=\"icon\" href=\"data:,\">\n");
  out.tags("<title>memprof: ").text(page.title).tags("</title>\n");
  out.tags("<style>").tags(kPageStyle).tags("</style></head>\n");
}

void add_contents(Markup& out, const table::Page& page) {
  out.tags("<nav aria-label=\"Contents\"><a class=\"home\" href=\"#top\">memprof</a>");
  for (std::size_t index = 0; index < page.sections.size(); ++index) {
    if (has_room_for(out, page.sections[index])) {
      out.tags("<a href=\"#part").number(index).tags("\">");
      out.text(page.sections[index].name).tags("</a>");
    }
  }
  if (!page.notes.empty()) {
    out.tags("<a href=\"#notes\">Notes</a>");
  }
  out.tags("</nav>\n");
}

void add_section(Markup& out, const table::Section& section, std::size_t index) {
  out.tags("<section id=\"part").number(index);
  if (section.follows_filter) {
    out.tags("\" class=\"follows");
  }
  out.tags("\"><h2>").text(section.name).tags("</h2>\n");
  if (!section.title.empty()) {
    out.paragraphs({section.title});
  }
  out.paragraphs(section.header).tags("<div class=\"blocks\">\n");
  for (const auto& block : section.blocks) {
    std::visit([&](const auto& content) { add_block(out, content); }, block);
  }
  out.tags("</div><div class=\"notes\">").paragraphs(section.notes).tags("</div></section>\n");
}

void add_body(Markup& out, const table::Page& page) {
  add_contents(out.tags("<body>"), page);
  out.tags("<main><header><h1>").name(page.title).tags("</h1>\n");
  if (!page.verdict.empty()) {
    out.tags("<p class=\"verdict\">").text(page.verdict).tags("</p>\n");
  }
  out.paragraphs(page.header);
  if (!page.warnings.empty()) {
    out.tags("<details class=\"warnings\"><summary>")
        .text(counted(page.warnings.size(), "warning"));
    out.tags(": ").text(page.warnings.front()).tags("</summary>");
    out.paragraphs(page.warnings).tags("</details>");
  }
  if (!out.budget().has_cube) {
    out.paragraphs({"Left out to keep this page small: the filter, source and flame graph."});
  }
  out.tags("<noscript><p>Pictures, sorting and filters need JavaScript.</p></noscript></header>\n");
  for (std::size_t index = 0; index < page.sections.size(); ++index) {
    if (has_room_for(out, page.sections[index])) {
      add_section(out, page.sections[index], index);
    }
  }
  if (!page.notes.empty()) {
    out.tags("<section id=\"notes\"><h2>Notes</h2>\n").paragraphs(page.notes).tags("</section>\n");
  }
  out.tags("</main>");
  if (out.budget().has_cube && !page.cube.keys.empty()) {
    add_cube(out, page.cube);
  }
  out.tags("<script type=\"module\">").tags(kPageScript).tags("</script></body></html>\n");
}

}  // namespace

void write_html(std::ostream& out, const table::Page& page) {
  const Choices choices(page.cube);
  for (const PageBudget& budget : kPageBudgets) {
    Markup markup(budget, choices);
    add_head(markup, page);
    add_body(markup, page);
    if (!markup.is_over_budget()) {
      out << markup.html();
      return;
    }
  }
  throw Error("the page would be larger than 5 MB", "give --sort fewer keys, or use --format json");
}

}  // namespace memprof::render
