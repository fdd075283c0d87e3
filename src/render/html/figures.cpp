// A picture's names are elements, and its numbers are data attributes that the script draws from.

#include "../formats.h"
#include "blocks.h"
#include "memprof/base/text.h"

namespace memprof::render {
namespace {

void add_sums(Markup& out, const table::CellSums& sums) {
  out.tags(" data-samples=\"").numbers(sums.samples).tags("\"");
  if (!sums.weights.empty()) {
    out.tags(" data-weights=\"").numbers(sums.weights).tags("\"");
  }
}

void add_label(Markup& out, const table::Cell& name) {
  out.tags("<div class=\"name");
  if (!std::holds_alternative<std::string>(name)) {
    out.tags(" vague");
  }
  out.tags("\">").name(readable_text({.unknown_text = "N/A"}, name)).tags("</div>");
}

void add_share(Markup& out, table::Share share, std::string_view whole) {
  out.tags("<span><b>").text(readable_text({.decimals = 1}, share)).tags("</b> of ").text(whole);
  out.tags("</span> ");
}

void add_picture(Markup& /*out*/, std::monostate /*none*/) {}

void add_picture(Markup& out, const table::Histogram& histogram) {
  out.tags("<div class=\"histogram\" data-unit=\"").text(histogram.unit);
  out.tags("\" data-bounds=\"").numbers(histogram.bounds).tags("\"><ul class=\"legend\">\n");
  for (const table::Histogram::Series& series : histogram.series) {
    add_sums(out.tags("<li"), series.bins);
    add_label(out.tags(">"), series.name);
    out.tags("</li>\n");
  }
  out.tags("</ul></div>\n");
}

void add_picture(Markup& out, const table::HeatMap& map) {
  out.tags("<div class=\"heat-map\" data-unit=\"").text(map.unit);
  out.tags("\" data-measure=\"").text(map.measure);
  out.tags("\" data-columns=\"").number(map.columns);
  out.tags("\" data-column-ns=\"").number(map.column_ns).tags("\">\n");
  for (const table::HeatMap::Band& band : map.bands) {
    out.tags("<div class=\"band\" data-row-bytes=\"").number(band.row_bytes);
    add_sums(out.tags("\" data-row-starts=\"").numbers(band.row_starts).tags("\""), band.cells);
    add_label(out.tags("><div class=\"label\">"), band.object);
    out.tags("<div class=\"facts\">");
    if (!band.cells.weights.empty()) {
      add_share(out, band.weight_share, map.measure);
    }
    add_share(out, band.sample_share, "samples");
    if (band.row_bytes != 0) {
      out.tags("<span>").text(size_text(band.row_bytes)).tags(" a row</span>");
    }
    out.tags("</div></div></div>\n");
  }
  out.tags("</div>\n");
}

}  // namespace

void add_block(Markup& out, const table::Figure& figure) {
  out.tags("<figure class=\"block");
  if (!std::holds_alternative<table::HeatMap>(figure.picture)) {
    out.tags(" half");
  }
  if (std::holds_alternative<std::monostate>(figure.picture)) {
    out.tags(" absent");
  }
  out.tags("\"><h3>").text(figure.title).tags("</h3>\n");
  std::visit([&](const auto& picture) { add_picture(out, picture); }, figure.picture);
  out.tags("<figcaption>").text(figure.caption).tags("</figcaption></figure>\n");
}

}  // namespace memprof::render
