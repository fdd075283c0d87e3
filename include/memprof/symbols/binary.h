#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "memprof/symbols/elf_file.h"
#include "memprof/symbols/frame_table.h"
#include "memprof/symbols/language.h"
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

// Where a variable with static storage is.
struct StaticPlace {
  std::uint64_t address = 0;  // or an offset in the TLS segment
  bool is_thread_local = false;

  std::uint64_t key() const { return address << 1 | (is_thread_local ? 1 : 0); }
};

struct VariableDefinition {
  std::string name;
  std::string function;  // empty unless it is a static local
  std::string file;
  std::uint32_t line = 0;
};

// Why debug info that a binary has, or refers to, gives no names. It may hold untrusted text.
struct DebugFault {
  std::string file;   // that was to be read; empty if there is none to name
  std::string cause;  // with the remedy, in the style of Error
  std::string remedy;

  auto operator<=>(const DebugFault&) const = default;
};

// Where to look for the units that -gsplit-dwarf leaves out of a binary.
struct SplitPlaces {
  std::vector<std::string> packages;  // paths that a .dwp file may have
  std::vector<std::string> roots;     // under which to try the path that a unit states
  std::vector<std::string> folders;   // that the binary is in, in case its build tree was moved
};

// The files of one build.
struct BinaryFiles {
  ElfFile image;                      // what was mapped
  std::optional<ElfFile> debug;       // its separate debug file
  std::optional<ElfFile> supplement;  // the debug info that dwz moved to a shared file
  std::optional<DebugFault>
      debug_fault;  // why a debug file was not found, if there seems to be one
  std::optional<DebugFault> supplement_fault;
  SplitPlaces split;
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

  // From .eh_frame, to group the addresses that functions() cannot name. An unwind entry covers a
  // function, or the hot or cold part of a split one.
  std::optional<AddressRange> function_bounds(std::uint64_t address) const;
  // Only for a binary that has an image.
  const FrameTable& frames() const;

  // The line at `address`, then the call site of each function that it is inlined into. Empty
  // without debug info. This takes a lock; each address is worked out once.
  const std::vector<SourceFrame>& source_frames(std::uint64_t address) const;
  // Of the code there, by the debug info, or else by its symbol or the kind of file.
  Language language_at(std::uint64_t address) const;
  // Of the functions of source_frames(). These two take the same lock, and need an image.
  std::vector<Signature> signatures(std::uint64_t address) const;
  std::optional<VariableDefinition> definition(StaticPlace place) const;

  // What could not be read, of all that has been asked for so far. In a fixed order.
  std::vector<DebugFault> debug_faults() const;

  // The sole use of the DWARF, under that lock. Only for a binary that has an image.
  std::pair<std::unique_lock<std::mutex>, DebugInfo&> lock_debug_info() const;

 private:
  std::optional<BinaryFiles> files_;
  std::optional<DebugFault> symbols_fault_;
  SymbolTables tables_;

  mutable std::once_flag frames_read_;
  mutable std::optional<FrameTable> frames_;

  mutable std::mutex debug_mutex_;  // libdw handles are not thread-safe
  mutable std::unique_ptr<DebugInfo> debug_info_;
  mutable std::unordered_map<std::uint64_t, std::vector<SourceFrame>> source_by_address_;
};

}  // namespace memprof::symbols
