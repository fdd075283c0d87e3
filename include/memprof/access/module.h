#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "memprof/access/binary_cache.h"
#include "memprof/access/name_pool.h"
#include "memprof/symbols/language.h"
#include "memprof/symbols/locate.h"
#include "memprof/types/debug_types.h"

namespace memprof::access {

// Something that has symbols: a mapped file, the kernel, or a process's JIT code. They are loaded
// when first needed. Threads may share it.
//
// A *place* is an offset in the file or the jitdump, or for the others a runtime address.
class Module {
 public:
  struct Source {
    std::string path;
    std::string name;  // as the dso key shows it
    bool is_file = false;
    std::function<symbols::Located()> locate;
    std::string build_id;  // as recorded; may be empty
    // If it has an identity, which says that another recording's module is the same, it is shared
    // through the cache.
    std::string identity;
    BinaryCache* cache = nullptr;
  };

  struct Call {
    std::uint64_t place = 0;  // of its last byte
    NameId callee = kNoName;  // as function() names it; not known if it goes through a pointer
    bool is_import = false;   // it goes through the PLT, where another name may answer
  };

  // A line of the user's own source.
  struct OwnFrame {
    std::string function;  // demangled; empty if it has no name
    std::string srcline;   // "world.cc:40"
    std::string file;      // with its folders
    std::uint32_t line = 0;
    bool is_inlined = false;  // the function, into the one that has the symbol
  };

  // What is known of a function's frame at one of its instructions.
  enum class FrameShape : std::uint8_t {
    kUnknown,    // there is no code to read
    kOutermost,  // nothing called it
    kRecord,     // the frame pointer leads to its caller
    kNoRecord,
  };

  Module(Source source, std::uint32_t index, NamePool& names);

  std::uint32_t index() const { return index_; }
  const std::string& path() const { return source_.path; }
  const std::string& name() const { return source_.name; }
  bool is_file() const { return source_.is_file; }

  // These four give a hint where they can say only roughly, and kNoName where not at all.
  NameId function(std::uint64_t place);
  // "walk+0x1c: mov (%rdi), %rax"
  NameId instruction(std::uint64_t place);
  NameId source_line(std::uint64_t place);
  // That of listed_frame(), with its file's folders.
  NameId own_line(std::uint64_t place);
  // "mov (%rdi), %rax"; empty if the code cannot be read.
  std::string instruction_text(std::uint64_t place);
  // The places of the instructions of the function at `place`, as far as they can be read.
  std::vector<std::uint64_t> instructions_around(std::uint64_t place);
  // The line that a listing has it at: the user's own, or else that of the function itself.
  std::optional<OwnFrame> listed_frame(std::uint64_t place);
  // The line at `place`, then the call of each function that it is inlined into, demangled.
  std::vector<symbols::SourceFrame> source_frames(std::uint64_t place);
  // These two take an ELF address. Of the frames there, the innermost that has a line and is not
  // the system's or a standard library's.
  std::optional<OwnFrame> own_frame_at(std::uint64_t address);
  symbols::Language language_at(std::uint64_t address);
  // The calls that the function at `place` makes, in order, and the tail calls of those. Null if
  // its code cannot be read.
  const std::vector<Call>* calls_around(std::uint64_t place);
  unwind::FrameRule frame_rule(std::uint64_t place);
  FrameShape frame_shape(std::uint64_t place);
  // kNoName outside any variable. For a file, this takes an ELF address: .bss has no offset.
  NameId variable(std::uint64_t address);

  // Empty if neither the recording nor the file has one.
  std::string build_id();
  // These are null if it could not be found.
  const symbols::Binary* binary();
  const symbols::ElfFile* image();
  types::DebugTypes* types();
  // The ELF address of a place.
  std::optional<std::uint64_t> address_of(std::uint64_t place);
  // Null if its symbols were never needed. While others use the module, call binary() first.
  const symbols::Located* search_result() const { return located_; }

 private:
  using NameCache = std::vector<std::atomic<NameId>>;

  std::vector<symbols::SourceFrame> frames_at(std::uint64_t address);
  NameId function_at_address(std::uint64_t address);
  std::optional<AddressRange> function_around(std::uint64_t address);
  Call call_to(std::optional<std::uint64_t> target, std::uint64_t place);
  std::optional<std::vector<Call>> find_calls(AddressRange function, std::uint64_t to_place);
  NameId symbol_name(const symbols::SymbolTable& table, NameCache& cache, std::uint64_t address);

  Source source_;
  std::uint32_t index_;
  NamePool& names_;
  std::once_flag once_;
  std::atomic<bool> loaded_ = false;  // spares the hot path a call
  std::shared_ptr<LoadedBinary> loaded_binary_;
  const symbols::Located* located_ = nullptr;  // in that
  NameCache function_names_;
  NameCache variable_names_;
  std::mutex calls_mutex_;
  std::unordered_map<std::uint64_t, std::optional<std::vector<Call>>> calls_;  // by function start
};

// "world.cc:40", without the folders.
std::string file_and_line(const symbols::SourceFrame& frame);

}  // namespace memprof::access
