#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "memprof/symbols/elf_file.h"
#include "memprof/symbols/frame_table.h"
#include "memprof/symbols/symbol_table.h"

namespace memprof::symbols {

class DebugInfo;

struct SourceFrame {
  std::string function;  // mangled if the debug info has that form; may be empty
  std::string file;
  std::uint32_t line = 0;  // 0 for code that the compiler gave to no line

  bool operator==(const SourceFrame&) const = default;
};

// As much of a function's declaration as tells an allocator from its users.
struct Signature {
  enum class Result : std::uint8_t {
    kNotStated,  // or void
    kVoidPointer,
    kBytePointer,
    kTypedPointer,
    kOther,
  };

  Result result = Result::kNotStated;
  bool takes_size = false;  // a parameter is a number whose type or name says that it is one
};

struct VariableQuery {
  std::uint64_t address = 0;  // of its start; if it is thread-local, an offset in the TLS segment
  bool is_thread_local = false;
  bool may_be_in_function = false;  // makes the search slower
};

struct VariableDefinition {
  std::string name;
  std::string function;  // empty unless it is a static local
  std::string file;
  std::uint32_t line = 0;
};

// The files of one build.
struct BinaryFiles {
  ElfFile image;                      // what was mapped
  std::optional<ElfFile> debug;       // its separate debug file
  std::optional<ElfFile> supplement;  // the debug info that dwz moved to a shared file
};

struct SymbolTables {
  SymbolTable functions;
  SymbolTable objects;
  SymbolTable thread_locals;
};

// The names in a program, library, kernel or JIT map. Every member may be called from any thread,
// and none throws. It holds no descriptor open.
class Binary {
 public:
  // Loads the symbols now. Unwind entries and debug info wait until they are asked for.
  explicit Binary(BinaryFiles files);
  // For names that come with no ELF file: kallsyms and JIT maps.
  explicit Binary(SymbolTables tables);
  ~Binary();

  // For address_at_offset() and code bytes. Null for kallsyms and JIT maps.
  const ElfFile* image() const { return files_ ? &files_->image : nullptr; }

  // Includes PLT entries, as name@plt.
  const SymbolTable& functions() const { return tables_.functions; }
  const SymbolTable& objects() const { return tables_.objects; }
  // By offset in the TLS segment.
  const SymbolTable& thread_locals() const { return tables_.thread_locals; }

  // From .eh_frame, to group the addresses that functions() cannot name.
  std::optional<FunctionBounds> function_bounds(std::uint64_t address) const;

  // The line at `address`, then the call site of each function that it is inlined into. Empty
  // without debug info. This takes a lock; each address is worked out once.
  const std::vector<SourceFrame>& source_frames(std::uint64_t address) const;
  // Of the functions of those frames. These two take the same lock.
  std::vector<Signature> signatures(std::uint64_t address) const;
  std::optional<VariableDefinition> definition(const VariableQuery& query) const;

  // This holds the lock that source_frames() takes.
  DebugInfo debug_info() const;

 private:
  struct OnDemand;

  std::optional<BinaryFiles> files_;
  SymbolTables tables_;
  std::unique_ptr<OnDemand> on_demand_;
};

}  // namespace memprof::symbols
