#include <algorithm>
#include <array>

#include "inference.h"

namespace memprof::types {
namespace {

using ByteUse = InstructionType::ByteUse;

constexpr auto kScanningFunctions = std::to_array<std::string_view>(
    {"bcmp", "memchr", "memcmp", "memcmpeq", "memrchr", "rawmemchr", "stpcpy", "strcasecmp",
     "strchr", "strchrnul", "strcmp", "strcpy", "strlen", "strncasecmp", "strncmp", "strncpy",
     "strnlen", "strrchr", "strstr"});
constexpr auto kCopyingFunctions =
    std::to_array<std::string_view>({"memcpy", "memmove", "mempcpy", "memset"});

}  // namespace

const Type& plain_byte() {
  static const Type byte{
      .kind = TypeKind::kByte, .name = "byte", .size = 1, .shape = 1, .identity = 1};
  return byte;
}

ByteUse byte_use_at(DebugProgram& program, Function& function, Position position, Value address,
                    std::uint32_t width) {
  if (is_from_byte_pointer(program, function, position, address, width)) {
    return width == 1 ? ByteUse::kPlain : ByteUse::kPerhaps;
  }
  // A base plus an index that counts single bytes.
  const ValueNode& sum = function.graph().nodes[address.node];
  const auto counts_bytes = [&](Value value) {
    return function.strides().as_strided(value, 1).strides.has(1);
  };
  return width == 1 && sum.kind == ValueNode::Kind::kSum && sum.scale == 1 &&
                 counts_bytes(sum.first) && counts_bytes(sum.second)
             ? ByteUse::kPlain
             : ByteUse::kNone;
}

ByteUse byte_use_of_function(std::string_view symbol) {
  // glibc has one for each kind of processor, such as __memcmp_evex_movbe.
  if (symbol.starts_with("__")) {
    symbol = symbol.substr(2, symbol.find('_', 2) - 2);
  }
  const auto is_among = [&](const auto& names) {
    return std::ranges::find(names, symbol) != names.end();
  };
  return is_among(kScanningFunctions)  ? ByteUse::kPlain
         : is_among(kCopyingFunctions) ? ByteUse::kPerhaps
                                       : ByteUse::kNone;
}

}  // namespace memprof::types
