#include "fixture.h"

#include "memprof/symbols/locate.h"
#include "memprof/types/path.h"
#include "support/memprof.h"

namespace memprof::test {
namespace {

constexpr int kDeepestCall = 12;

bool is_allocator(std::string_view symbol) {
  const std::set<std::string_view> allocators{"malloc",         "calloc", "realloc",
                                              "posix_memalign", "_Znwm",  "_Znam"};
  return allocators.contains(symbol.substr(0, symbol.find('@')));
}

}  // namespace

std::string types_fixture_path(const std::string& build) {
  return binary_dir() / "tests" / "types" / build;
}

std::string missing_compiler_of(const std::string& build) {
  const bool is_cxx = build.starts_with("classes");
  for (const auto& [part, compiler] :
       {std::pair("arm64", is_cxx ? "aarch64-linux-gnu-g++" : "aarch64-linux-gnu-gcc"),
        std::pair("clang", is_cxx ? "clang++" : "clang")}) {
    if (build.find(part) != std::string::npos && !is_installed(compiler)) {
      return compiler;
    }
  }
  return "cc";
}

std::unique_ptr<TypedProgram> TypedProgram::open(const std::string& path) {
  auto image = symbols::ElfFile::open(path);
  const auto set =
      image ? decode::instruction_set_of(image->is_64_bit(), image->machine()) : std::nullopt;
  if (!set) {
    return nullptr;
  }
  symbols::Located located =
      symbols::locate_binary({.path = path, .build_id = image->build_id()}, {});
  return located.binary ? std::make_unique<TypedProgram>(std::move(located.binary), *set) : nullptr;
}

std::uint64_t TypedProgram::address_of(const std::string& symbol) const {
  for (const symbols::SymbolTable* table : {&binary_->functions(), &binary_->objects()}) {
    for (std::uint32_t index = 0; index < table->size(); ++index) {
      if ((*table)[index].name == symbol) {
        return (*table)[index].start;
      }
    }
  }
  return 0;
}

std::vector<std::pair<std::uint64_t, decode::Effect>> TypedProgram::instructions(
    std::uint64_t function) const {
  std::vector<std::pair<std::uint64_t, decode::Effect>> all;
  const auto symbol = binary_->functions().find(function);
  const std::vector<std::byte> code = binary_->image()->read(function, symbol ? symbol->size : 0);
  for (std::size_t offset = 0; offset < code.size(); offset += all.back().second.length) {
    const auto effect = decode::decode_effect(set_, Bytes(code).subspan(offset), function + offset);
    if (!effect) {
      break;
    }
    all.emplace_back(function + offset, *effect);
  }
  return all;
}

std::string TypedProgram::field_at(std::uint64_t instruction) {
  const types::InstructionType type = types_.instruction(instruction);
  if (!type.claim) {
    return "";
  }
  const types::FieldName name = types::name_of(types::Path(type.claim->place, type.width));
  return name.member.empty() ? "" : name.owner + "::" + name.member;
}

std::vector<std::vector<std::uint64_t>> TypedProgram::allocating_stacks(std::uint64_t function,
                                                                        int depth) const {
  std::vector<std::vector<std::uint64_t>> stacks;
  for (const auto& [address, effect] : instructions(function)) {
    const auto callee = effect.target ? binary_->functions().find(*effect.target) : std::nullopt;
    if (!callee || callee->start != effect.target || callee->start == function ||
        depth == kDeepestCall) {
      continue;
    }
    const auto inner = is_allocator(callee->name) ? std::vector<std::vector<std::uint64_t>>(1)
                                                  : allocating_stacks(callee->start, depth + 1);
    for (const std::vector<std::uint64_t>& stack : inner) {
      stacks.push_back(stack);
      if (effect.control == decode::Control::kCall) {
        stacks.back().push_back(address + effect.length);
      }
    }
  }
  return stacks;
}

types::SiteType TypedProgram::site_type(const std::vector<std::uint64_t>& stack) {
  std::vector<types::AllocatingCall> calls;
  calls.reserve(stack.size());
  for (const std::uint64_t address : stack) {
    calls.push_back({&types_, address});
  }
  return types::site_type(calls);
}

}  // namespace memprof::test
