#include "compiled_types.h"

#include <algorithm>
#include <stdexcept>

#include <fmt/format.h>

#include "support/run_program.h"

namespace memprof::test {

CompiledTypes::CompiledTypes(const std::string& file, const std::string& source,
                             const std::string& command) {
  if (const std::string errors = errors_in(file, source, command); !errors.empty()) {
    throw std::runtime_error(errors);
  }
  binary_ = std::make_unique<symbols::Binary>(
      symbols::BinaryFiles{.image = symbols::ElfFile::open(folder_ / "program").value()});
  types_ = std::make_unique<types::DebugTypes>(*binary_);
}

const types::Type& CompiledTypes::type_of(const std::string& symbol) {
  const symbols::SymbolTable& objects = binary_->objects();
  for (std::uint32_t index = 0; index < objects.size(); ++index) {
    if (objects[index].name.ends_with(symbol)) {
      if (const auto* const type = types_->variable_at({objects[index].start}, std::nullopt)) {
        return *type;
      }
    }
  }
  throw std::runtime_error("no type for " + symbol);
}

std::string CompiledTypes::errors_in(const std::string& file, const std::string& source,
                                     const std::string& command) const {
  folder_.write(file, source);
  const Outcome outcome = run_program({"sh", "-c", command}, folder_.path());
  return outcome.status == 0 ? "" : command + " failed:\n" + outcome.err.substr(0, 4000);
}

std::vector<std::size_t> indexes_of(const types::Type& record,
                                    const std::vector<std::string>& names) {
  std::vector<std::size_t> indexes;
  for (const std::string& name : names) {
    const auto member = std::ranges::find(record.members, name, &types::Member::name);
    if (member == record.members.end()) {
      throw std::runtime_error(record.name + " has no " + name);
    }
    indexes.push_back(static_cast<std::size_t>(member - record.members.begin()));
  }
  return indexes;
}

std::string asserted_in_c(const types::Type& record, const types::Declaration& declaration) {
  static int copies = 0;
  const bool is_c = record.language == symbols::Language::kC;
  const std::string prefix = is_c && record.source.has_tag ? "struct " : "";
  const std::string copy = fmt::format("{}_{}", declaration.name, ++copies);
  std::string text = declaration.text;
  // This stands for the functions that the user is told to keep.
  if (const std::size_t comment = text.find("// Its functions");
      comment != std::string::npos && record.members.front().name == "_vptr") {
    text.insert(comment, "virtual void kept(); ");
  }
  text = fmt::format("#define {0} {1}\n{2}#undef {0}\n", declaration.name, copy, text);
  const auto check = [&](const std::string& condition) {
    text += fmt::format("{}({}, \"\");\n", is_c ? "_Static_assert" : "static_assert", condition);
  };
  const std::string type = prefix + copy;
  check(fmt::format("sizeof({}) == {}", type, declaration.size));
  check(fmt::format("__alignof__({}) == {}", type, declaration.alignment));
  for (std::size_t index = 0; index < record.members.size(); ++index) {
    const types::Member& member = record.members[index];
    const auto offset = declaration.offsets[index];
    if (!offset || member.bits != 0 || member.name.empty() || member.name == "_vptr") {
      continue;
    }
    check(fmt::format("__builtin_offsetof({}, {}) == {}", type, member.name, *offset));
    // A type that is defined in place, or that names the record, is another type in the copy.
    if (member.source.text.find('{') == std::string::npos &&
        member.source.text.find(declaration.name) == std::string::npos) {
      check(fmt::format("{0}({1}(&(({2}*)0)->{4}), {1}(&(({3}*)0)->{4}))",
                        is_c ? "__builtin_types_compatible_p" : "__is_same",
                        is_c ? "__typeof__" : "decltype", type, prefix + record.name, member.name));
    }
  }
  return text;
}

}  // namespace memprof::test
