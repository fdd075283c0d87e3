#pragma once

#include <string>
#include <vector>

#include "memprof/backend/machine.h"
#include "memprof/cli/command.h"
#include "memprof/pmu/catalog.h"

// Which machine, and which event tables, a command is about.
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

// For `doctor` and `list-events`: the running kernel's machine, or else MEMPROF_SYSROOT's.
backend::Machine machine_to_describe(const Context& context);

}  // namespace memprof::cli
