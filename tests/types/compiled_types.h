#pragma once

#include <memory>
#include <string>
#include <vector>

#include "memprof/symbols/binary.h"
#include "memprof/types/debug_types.h"
#include "memprof/types/declaration.h"
#include "support/temp_dir.h"

namespace memprof::test {

// The types of a program that is compiled during the test, and never run.
class CompiledTypes {
 public:
  // `command` is for the shell, and makes `program` from `file`. Throws if it fails.
  CompiledTypes(const std::string& file, const std::string& source, const std::string& command);

  // Of the global whose symbol ends so. Throws if there is none.
  const types::Type& type_of(const std::string& symbol);
  // What the compiler says against another source, or nothing if it takes it.
  std::string errors_in(const std::string& file, const std::string& source,
                        const std::string& command) const;

 private:
  TempDir folder_;
  std::unique_ptr<symbols::Binary> binary_;
  std::unique_ptr<types::DebugTypes> types_;
};

// Throws for a name that is no member's.
std::vector<std::size_t> indexes_of(const types::Type& record,
                                    const std::vector<std::string>& names);

// C or C++ that declares it under a name of its own, and asserts its size, its alignment, and each
// member's offset and type. It is to follow the record's own declaration.
std::string asserted_in_c(const types::Type& record, const types::Declaration& declaration);

}  // namespace memprof::test
