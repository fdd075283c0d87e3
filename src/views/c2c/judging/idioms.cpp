#include "judging/idioms.h"

#include <algorithm>

#include <fmt/format.h>

#include "judging/neighbours.h"
#include "memprof/types/declaration.h"
#include "memprof/views/c2c/remedy.h"

namespace memprof::c2c {
namespace {

using symbols::Language;

// Debug info is untrusted, and has names such as "<lambda>" that no source can say.
bool can_be_pasted(std::string_view name) {
  constexpr std::string_view kMarks = "_:<>,*&[]; .";
  return !name.empty() && !name.starts_with('<') && std::ranges::all_of(name, [&](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
           (letter >= '0' && letter <= '9') || kMarks.find(letter) != std::string_view::npos;
  });
}

// "long value[4]"
std::string c_declarator(const types::Type& type, Language language) {
  std::string lengths;
  for (const types::Type* in = &type; in->element != nullptr; in = in->element) {
    lengths += fmt::format("[{}]", in->count);
  }
  const types::Type& base = type.innermost();
  std::string tag;
  if (language == Language::kC && base.is_record() && base.source.has_tag) {
    tag = base.kind == types::TypeKind::kUnion ? "union " : "struct ";
  }
  return fmt::format("{}{} value{}", tag, base.name, lengths);
}

}  // namespace

std::string plain_name(const types::Type& type) {
  const bool has_package = type.language == Language::kGo || type.language == Language::kRust;
  return has_package && is_own_struct(type) && type.name.starts_with(type.source.scope)
             ? type.name.substr(type.source.scope.size())
             : type.name;
}

std::string Idioms::for_fields() const {
  switch (language_) {
    case Language::kC:
      return fmt::format("_Alignas({})", line_size_);
    case Language::kCxx:
      return fmt::format("alignas({})", line_size_);
    case Language::kRust:
      return fmt::format("#[repr(C, align({}))], and padding between them", line_size_);
    case Language::kGo:
      return fmt::format("a field _ [{}]byte between them", line_size_);
    case Language::kFortran:
      return fmt::format("a component character({}) :: pad between them", line_size_);
    case Language::kOther:
      break;
  }
  return fmt::format("{} bytes apart", line_size_);
}

std::string Idioms::for_variables() const {
  switch (language_) {
    case Language::kC:
    case Language::kCxx:
      return for_fields() + " on each";
    case Language::kGo:
      return fmt::format("wrap each in a struct that ends in _ [{}]byte", line_size_);
    case Language::kFortran:
      return fmt::format("wrap each in a type that ends in character({}) :: pad", line_size_);
    case Language::kRust:
      return fmt::format("wrap each in a struct with #[repr(align({}))]", line_size_);
    case Language::kOther:
      break;
  }
  return for_fields();
}

std::string Idioms::fill_lines(const types::Type& type) const {
  const std::string name = plain_name(type);
  const bool is_own = is_own_struct(type);
  const std::string align = fmt::format("align {} to {} bytes", name, line_size_);
  switch (language_) {
    case Language::kC:
      return is_own ? fmt::format("{} (_Alignas({}) on its first member)", align, line_size_)
                    : fmt::format("wrap each in a struct, with _Alignas({})", line_size_);
    case Language::kCxx:
      return is_own ? fmt::format("{} (alignas({}) on the type)", align, line_size_)
                    : fmt::format("wrap each in a struct with alignas({})", line_size_);
    case Language::kRust:
      return is_own ? fmt::format("{} (#[repr(align({}))])", align, line_size_) : for_variables();
    case Language::kGo:
      return is_own ? fmt::format("end {} with a field _ [{}]byte", name, line_size_)
                    : for_variables();
    case Language::kFortran:
      if (is_own) {
        return fmt::format("end {} with a component character({}) :: pad", name, line_size_);
      }
      return fmt::format("give the array a new first dimension of {}, and use only its index 1",
                         (line_size_ + type.size - 1) / std::max<std::uint64_t>(type.size, 1));
    case Language::kOther:
      break;
  }
  return fmt::format("pad each to a multiple of {} bytes, and align it so", line_size_);
}

std::string Idioms::pad_allocations() const {
  if (language_ == Language::kC) {
    return fmt::format("align each to {} bytes and round its size up (aligned_alloc)", line_size_);
  }
  return fmt::format("leave {} unused bytes at the end of each", line_size_);
}

std::string Idioms::on_allocator() const {
  if (language_ == Language::kC) {
    return fmt::format(" Allocate it with aligned_alloc({}, size): malloc would not align it.",
                       line_size_);
  }
  return language_ == Language::kCxx
             ? " Allocate it with new or in a container: malloc would not align it."
             : "";
}

std::string Idioms::wrapper(const types::Type& type) const {
  if (!can_be_pasted(type.name)) {
    return {};
  }
  switch (language_) {
    case Language::kC:
      return fmt::format("struct padded {{\n  _Alignas({}) {};\n}};\n", line_size_,
                         c_declarator(type, language_));
    case Language::kCxx:
      return fmt::format("struct alignas({}) Padded {{\n  {};\n}};\n", line_size_,
                         c_declarator(type, language_));
    case Language::kRust:
      return fmt::format("#[repr(align({}))]\nstruct Padded<T>(T);\n", line_size_);
    case Language::kGo:
      return fmt::format("type Padded[T any] struct {{\n\tvalue T\n\t_     [{}]byte\n}}\n",
                         line_size_);
    case Language::kFortran:
    case Language::kOther:
      break;
  }
  return {};
}

std::optional<types::Declaration> declaration_for(const Remedy& remedy, std::uint32_t line_size) {
  if (remedy.type == nullptr || (!remedy.fills_lines && remedy.line_starts.empty())) {
    return {};
  }
  if (!is_own_struct(*remedy.type)) {
    std::string text = Idioms(remedy.language, line_size).wrapper(*remedy.type);
    return text.empty() ? std::nullopt : std::optional(types::Declaration{.text = std::move(text)});
  }
  types::Arrangement arrangement = types::arrangement_of(*remedy.type);
  arrangement.line_size = line_size;
  arrangement.fills_lines = remedy.fills_lines;
  for (types::Arrangement::Entry& entry : arrangement.members) {
    entry.starts_line = remedy.line_starts.contains(entry.member);
  }
  return types::declare(*remedy.type, arrangement);
}

}  // namespace memprof::c2c
