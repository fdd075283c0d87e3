#include "table_folders.h"

namespace memprof::cli {

Option TableFolders::option() {
  return {"--pmu-events", "DIR", "Add the event tables in DIR: your own, or perf's",
          [this](const std::string& folder) { folders_.push_back(folder); }};
}

void TableFolders::add_to(pmu::Catalog& catalog, const Context& context) const {
  for (const std::string& folder : folders_) {
    catalog.tables().add_folder(folder);
  }
  for (const std::string& sentence : catalog.tables().unmatched_folders(catalog.online_cpus())) {
    context.warn(sentence);
  }
}

}  // namespace memprof::cli
