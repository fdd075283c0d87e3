#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "memprof/symbols/binary.h"
#include "memprof/types/claim.h"

namespace memprof::types {

// What an instruction accesses, whatever its registers hold.
struct InstructionType {
  std::uint8_t op = 0;      // abi::kOpLoad, abi::kOpStore or both; zero if it is not known
  std::uint32_t width = 0;  // in bytes; zero if it is not known
  std::optional<Claim> claim;
};

// What a function does with the memory that one of its calls returns.
struct ResultUse {
  SiteType stated;
  // It returns the result plus this, and keeps no copy: it is a wrapper, so its caller knows more.
  std::optional<std::uint64_t> returned_offset;
  bool is_walked = false;    // it steps through the memory by the size of the type
  bool is_singular = false;  // it treats the memory as one object, or as a header
};

// The types in one binary's DWARF. docs/types.md explains the method. Addresses are ELF addresses.
// Threads may share it, and each call takes a lock. No answer depends on what was asked before,
// and nothing throws. Types live as long as this does.
class DebugTypes {
 public:
  // The binary outlives this.
  explicit DebugTypes(const symbols::Binary& binary);
  ~DebugTypes();

  InstructionType instruction(std::uint64_t address);
  ResultUse result_use(std::uint64_t return_address);

  // The type of the variable that starts there, or null. The unit of `user`, some code that
  // accesses it, is searched first.
  const Type* global(std::uint64_t address, std::optional<std::uint64_t> user);
  const Type* thread_local_at(std::uint64_t offset, std::optional<std::uint64_t> user);

 private:
  class Reader;

  const symbols::Binary& binary_;
  std::unique_ptr<Reader> reader_;
};

// One call of an allocation's stack.
struct AllocatingCall {
  DebugTypes* types = nullptr;  // null if the binary was not found
  std::uint64_t return_address = 0;
};

// `calls` start at the call of the allocator, and go outwards.
SiteType site_type(std::span<const AllocatingCall> calls);

}  // namespace memprof::types
