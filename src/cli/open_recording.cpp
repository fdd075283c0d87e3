#include "open_recording.h"

#include "memprof/caveats/caveats.h"

namespace memprof::cli {

OpenRecording::OpenRecording(const AnalysisOptions& options, const Context& context)
    : options_(options),
      context_(context),
      progress_(context),
      profile_(options.input, progress_.listener()),
      analysis_(profile_, options.symbol_search(context), options.workers()),
      query_(analysis_, options.filter) {}

table::Caveats OpenRecording::finish() {
  table::Caveats warnings;
  const auto add = [&](std::string_view id, const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      warnings.push_back({id, table::Severity::kWarning, text});
    }
  };
  add("damaged_file", profile_.warnings());
  add("missing_names", analysis_.name_warnings());
  // Last, since the search also opens binaries that the filter leaves out.
  add("unmatched_filter", query_.unmatched_values());
  progress_.end();
  context_.warn(caveats::texts_of(warnings));
  return warnings;
}

void OpenRecording::write(table::Document document) {
  table::Caveats& caveats = document.caveats ? *document.caveats : document.caveats.emplace();
  std::ranges::move(finish(), std::back_inserter(caveats));
  // CSV has no place for the sentences that say what is lost or unknown, and JSON is seldom read.
  if (options_.output.audience() == table::Audience::kPrograms) {
    for (const std::string& sentence : document.header) {
      context_.note(sentence);
    }
  }
  options_.output.write(document, context_);
}

}  // namespace memprof::cli
