#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <unordered_map>
#include <vector>

#include "memprof/symbols/binary.h"
#include "memprof/types/claim.h"

namespace memprof::types {

class DebugProgram;

// What an instruction accesses, whatever its registers hold.
struct InstructionType {
  // Where there is no claim, it may still be plain that the code works on bytes.
  enum class ByteUse : std::uint8_t {
    kNone,
    kPerhaps,  // memcpy, or a word through a pointer to bytes: any object can be treated so
    kPlain,    // strcmp, or one byte of a run of them
  };

  std::uint8_t op = 0;      // abi::kOpLoad, abi::kOpStore or both; zero if it is not known
  std::uint32_t width = 0;  // in bytes; zero if it is not known
  std::optional<Claim> claim;
  ByteUse byte_use = ByteUse::kNone;
};

inline constexpr std::uint64_t kLargestHeader = 128;

// What a function does with the memory that one of its calls returns.
struct ResultUse {
  // A pointer into the memory, of a declared type.
  struct TypedPointer {
    const Type* type = nullptr;
    std::uint64_t offset = 0;  // from the result, with indexes left out
    bool is_exact = false;     // there were none
    bool is_certain = false;   // no branch decides whether the memory is given this type

    bool operator==(const TypedPointer&) const = default;
  };

  const Type* allocated = nullptr;  // if the debug info says so outright
  std::vector<TypedPointer> pointers;
  std::set<std::uint64_t> strides;  // of its accesses to the memory
  bool has_fixed_access = false;    // one with no stride
  bool is_array_new = false;
  bool is_mapping = false;
  bool is_array = false;           // it goes into the descriptor of a Fortran array
  std::uint64_t element_size = 0;  // a constant that calloc is given, or zero
  bool is_in_allocator = false;    // the function is one of Rust's that know only a size
  // It returns the result plus this, and has not divided it as a pool does.
  std::optional<std::uint64_t> returned_offset;
  bool is_kept = false;         // it also stores the result, as in a list of all blocks
  bool returns_struct = false;  // by its declaration
  bool passes_size = false;     // it asks for as much as it was asked for, plus at most a header
};

// The types in one binary's DWARF. docs/internals/types.md explains the method. Addresses are ELF
// addresses. Threads may share it, and each call takes a lock. No answer depends on what was asked
// before, and nothing throws. Types live as long as this does.
class DebugTypes {
 public:
  // The binary outlives this.
  explicit DebugTypes(const symbols::Binary& binary);
  ~DebugTypes();

  InstructionType instruction(std::uint64_t address);
  ResultUse result_use(std::uint64_t return_address);

  // What the function at `address` returns a pointer to, and then each that it is inlined into.
  // Null for one that returns anything else.
  std::vector<const Type*> returned_pointees(std::uint64_t address);

  // The type of the variable that starts there, or null. The unit of `user`, some code that
  // accesses it, is searched first.
  const Type* variable_at(symbols::StaticPlace place, std::optional<std::uint64_t> user);

 private:
  template <typename Ask>
  auto with_program(Ask ask);

  const symbols::Binary& binary_;
  std::unique_ptr<DebugProgram> program_;
  std::unordered_map<std::uint64_t, InstructionType> instructions_;
  std::unordered_map<std::uint64_t, ResultUse> result_uses_;
};

// One call of an allocation's stack.
struct AllocatingCall {
  DebugTypes* types = nullptr;  // null if the binary was not found
  std::uint64_t return_address = 0;
};

// `calls` start at the call of the allocator, and go outwards.
SiteType site_type(std::span<const AllocatingCall> calls);

}  // namespace memprof::types
