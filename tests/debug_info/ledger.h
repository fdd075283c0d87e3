#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "memprof/symbols/binary.h"
#include "support/host_checks.h"
#include "support/run_program.h"

namespace memprof::test {

// How to build the program in fixtures/, which is there in several languages.
struct Toolchain {
  std::string name;
  std::string compiler;
  std::string linker;  // as -fuse-ld takes it
  std::vector<std::string> flags;
  std::string packager = "llvm-dwp";  // empty for gcc's DWARF 5, on which llvm-dwp may never end

  bool is_rust() const { return compiler == "rustc"; }
};

inline Toolchain plain_c() { return {"c", "cc", "bfd"}; }

#define SKIP_WITHOUT_TOOLCHAIN(toolchain)                   \
  SKIP_IF(!::memprof::test::emulator().empty(), kEmulated); \
  SKIP_IF(!::memprof::test::kHasDecoder, kArchitecture);    \
  SKIP_WITHOUT_TOOL((toolchain).compiler);                  \
  SKIP_WITHOUT_TOOL("ld." + (toolchain).linker)

#define SKIP_WITHOUT_ZSTD_OBJCOPY()                                                              \
  SKIP_IF(                                                                                       \
      ::memprof::test::run_program({"objcopy", "--help"}).out.find("zstd") == std::string::npos, \
      kNoTool)                                                                                   \
      << "objcopy-with-zstd"

// That program, built as tree/bin/ledger from objects in tree/objects. It is never run.
class Ledger {
 public:
  enum class Dwarf : std::uint8_t { kWhole, kSplit };

  Ledger(const Toolchain& toolchain, Dwarf dwarf);

  std::string path() const { return tree_ + "/bin/ledger"; }
  std::string in_tree(const std::string& name) const { return tree_ + '/' + name; }
  std::vector<std::string> split_objects() const;

  // Runs a shell command in the tree, and fails the test unless it succeeds.
  void shell(const std::string& command) const;
  void move_tree();
  // Replaces the .dwo files with bin/ledger.dwp.
  void pack();
  // Strips it, and links it to bin/ledger.debug.
  void separate_debug_file() const;
  // Strips it, and puts its symbols in .gnu_debugdata.
  void keep_mini_debug_info() const;

  std::shared_ptr<const symbols::Binary> binary() const;
  // Of ledger_total() and of the instruction in it that loads entry::balance.
  AddressRange function() const { return function_; }
  std::uint64_t load() const { return load_; }

  // Has one sample, of that load. Returns its path.
  std::string write_recording() const;
  // That sample's function, line and field, from a report that has 1 GiB and 10 s of CPU time.
  Outcome report(const std::vector<std::string>& flags = {},
                 const std::vector<std::string>& environment = {}) const;

  // "FILE:LINE" of the source line that ends in that comment.
  std::string line_of(const std::string& comment) const;

 private:
  Toolchain toolchain_;
  TempDir folder_;
  std::string tree_ = folder_ / "tree";
  AddressRange function_;
  std::uint64_t load_ = 0;
};

}  // namespace memprof::test
