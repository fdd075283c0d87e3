#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "memprof/symbols/language.h"

// The layouts of a program's types, with typedefs and qualifiers peeled off. A Type is immutable
// and holds all that it contains by value, so threads may walk it without a lock.
namespace memprof::types {

struct Type;

enum class TypeKind : std::uint8_t {
  kScalar,
  kByte,  // char and its like, which may be storage for anything
  kPointer,
  kStruct,
  kUnion,
  kArray,
  kUndefined,  // declared, and defined nowhere that was found; its size is zero
};

inline constexpr std::uint64_t kEndless = std::uint64_t{1} << 62;

enum class Visibility : std::uint8_t { kPublic, kProtected, kPrivate };

// How the source declares a member. The members of a library's type have no text.
struct MemberSource {
  // In the record's language and scope: "void (*run)(int)", "ids: Vec<u32>", or a base's name. It
  // is safe to print, and empty if it cannot be spelled.
  std::string text;
  std::uint32_t position = 0;  // among the record's members
  Visibility visibility = Visibility::kPublic;
  bool states_alignment = false;  // it asks for more than its type needs
  // It seems to be of a start that C structs share and are cast to, or a Fortran type's parent.
  bool is_header = false;
};

// How the source declares a record.
struct RecordSource {
  std::string file;  // untrusted; empty if it is not known, as in Go and Rust
  std::uint32_t line = 0;
  std::string scope;  // the start of Type::name that is its namespaces, classes or package
  Visibility visibility = Visibility::kPublic;
  bool is_class = false;          // by its keyword
  bool has_tag = false;           // it has a name of its own, not just a typedef's
  bool states_alignment = false;  // it asks for more than its members need
  bool has_other_parts = false;   // functions, static members or nested types
  bool is_variant = false;        // of a Rust enum
  bool is_complete = false;       // every data member is in `members` or `empty_members`
};

struct Member {
  std::string name;      // empty for a base class and for an anonymous struct or union
  std::string spelling;  // of its type, as it was declared
  const Type* type = nullptr;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;      // the bytes that it touches; kEndless for a flexible array
  std::uint8_t first_bit = 0;  // of a bit-field, within the byte at `offset`
  std::uint16_t bits = 0;      // zero unless it is a bit-field
  bool is_base = false;
  std::uint64_t alignment = 1;
  MemberSource source;

  std::uint64_t end() const { return offset + size; }
};

struct Type {
  TypeKind kind = TypeKind::kScalar;
  std::string name;   // with its namespaces; untrusted
  std::string alias;  // a typedef of it, if there is one
  std::uint64_t size = 0;
  std::uint64_t alignment = 1;  // zero if it is not known
  symbols::Language language = symbols::Language::kOther;
  RecordSource source;

  std::vector<Member> members;        // by offset, less those that hold nothing
  std::vector<Member> empty_members;  // those, such as an empty base or a PhantomData
  const Type* element = nullptr;      // of an array
  std::uint64_t count = 0;            // zero if the array's length is not stated

  bool is_library = false;  // of the standard library, whose insides mean little to a user
  // A library's type that hides all its members. Others hide those that start with an underscore.
  bool is_opaque = false;
  // A library's type around one value, as an atomic is. Its member's name says nothing.
  bool is_wrapper = false;
  // A library's buffer for one object. Its only member is that object, whatever it declares.
  bool is_buffer = false;
  bool is_counted_block = false;  // of Rust's Rc or Arc: the counts, and last the value
  bool is_descriptor = false;     // of a Fortran array: its first member points to the elements
  bool is_open_ended = false;     // it ends in a flexible array
  bool has_virtual_base = false;
  bool is_packed = false;  // its layout shows that it is

  // Equal for the copies of one type that each unit has.
  std::uint64_t shape = 0;
  // Equal only if everything in it is, down to the spelling of names.
  std::uint64_t identity = 0;

  bool is_record() const { return kind == TypeKind::kStruct || kind == TypeKind::kUnion; }
  // Itself, unless it is an array.
  const Type& innermost() const { return element != nullptr ? element->innermost() : *this; }
};

// Stands for char and its like, where no declaration says which.
const Type& plain_byte();

// A byte of an object.
struct TypeOffset {
  const Type* type = nullptr;
  std::uint64_t offset = 0;
};

// Folds `value` into a hash.
constexpr std::uint64_t hash_with(std::uint64_t hash, std::uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15;
  return (hash ^ (hash >> 32)) * 0xd6e8feb86659fd93 + 1;
}

}  // namespace memprof::types
