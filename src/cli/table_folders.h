#pragma once

#include <string>
#include <vector>

#include "memprof/cli/command.h"
#include "memprof/pmu/catalog.h"

namespace memprof::cli {

// --pmu-events, for each command that takes or shows events. The option writes to this object.
class TableFolders {
 public:
  Option option();
  // Throws Error for a folder with no tables, and warns of one that has none for this processor.
  void add_to(pmu::Catalog& catalog, const Context& context) const;

 private:
  std::vector<std::string> folders_;
};

}  // namespace memprof::cli
