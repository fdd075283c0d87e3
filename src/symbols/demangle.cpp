#include "memprof/symbols/demangle.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

// Or libiberty declares basename() again, differently.
#define HAVE_DECL_BASENAME 1
#include <demangle.h>

// A mangled name can refer back to its own parts, so 200 bytes can stand for terabytes of text.
// __cxa_demangle would try to produce them; libiberty's interface lets us stop.
namespace memprof::symbols {
namespace {

constexpr std::size_t kMaxMangledLength = 1024;  // libiberty's own, to protect the stack
constexpr std::size_t kMaxDemangledLength = 65536;
constexpr std::size_t kMaxTreeSize = 32768;
constexpr int kHarmlessBackReferences = 12;  // each can double the tree, at most
constexpr int kDemangleOptions = DMGL_PARAMS | DMGL_ANSI;

bool has_two_subtrees(const demangle_component& node) {
  static constexpr std::array kOthers{
      DEMANGLE_COMPONENT_NAME,           DEMANGLE_COMPONENT_TEMPLATE_PARAM,
      DEMANGLE_COMPONENT_FUNCTION_PARAM, DEMANGLE_COMPONENT_CTOR,
      DEMANGLE_COMPONENT_DTOR,           DEMANGLE_COMPONENT_SUB_STD,
      DEMANGLE_COMPONENT_BUILTIN_TYPE,   DEMANGLE_COMPONENT_EXTENDED_BUILTIN_TYPE,
      DEMANGLE_COMPONENT_FIXED_TYPE,     DEMANGLE_COMPONENT_OPERATOR,
      DEMANGLE_COMPONENT_CHARACTER,      DEMANGLE_COMPONENT_EXTENDED_OPERATOR,
      DEMANGLE_COMPONENT_NUMBER,         DEMANGLE_COMPONENT_UNNAMED_TYPE,
      DEMANGLE_COMPONENT_LAMBDA,         DEMANGLE_COMPONENT_DEFAULT_ARG};
  return std::ranges::find(kOthers, node.type) == kOthers.end();
}

bool is_small_tree(const demangle_component* root) {
  std::vector<const demangle_component*> pending{root};
  for (std::size_t visits = 0; !pending.empty() && visits < kMaxTreeSize; ++visits) {
    const demangle_component* node = pending.back();
    pending.pop_back();
    if (node == nullptr) {
      continue;
    }
    if (has_two_subtrees(*node)) {
      pending.push_back(node->u.s_binary.left);
      pending.push_back(node->u.s_binary.right);
    } else if (node->type == DEMANGLE_COMPONENT_LAMBDA ||
               node->type == DEMANGLE_COMPONENT_DEFAULT_ARG) {
      pending.push_back(node->u.s_unary_num.sub);
    }
  }
  return pending.empty();
}

// They are spelled S_, S0_, S1_... and T_, T0_...
int count_back_references(std::string_view mangled) {
  int count = 0;
  bool is_open = false;
  for (const char letter : mangled) {
    count += is_open && letter == '_' ? 1 : 0;
    const bool is_base36 = (letter >= '0' && letter <= '9') || (letter >= 'A' && letter <= 'Z');
    is_open = letter == 'S' || letter == 'T' || (is_open && is_base36);
  }
  return count;
}

// To expand a parameter pack the demangler searches a subtree without printing, where the limit on
// the text cannot stop it. So such a name's tree is measured first.
bool is_safe_to_print(const std::string& mangled) {
  const auto has = [&](const char* code) { return mangled.find(code) != std::string::npos; };
  const bool has_pack = has("Dp") || has("sp") || has("sZ") || has("sP");
  if (!has_pack || count_back_references(mangled) <= kHarmlessBackReferences) {
    return true;
  }
  // This parser chooses between two manglings of A::b by an uninitialised flag, unless A is in std
  // or starts with a back-reference, a nested name or a decltype.
  for (auto at = mangled.find("sr"); at != std::string::npos; at = mangled.find("sr", at + 1)) {
    if (std::string_view("STND").find(mangled[at + 2]) == std::string_view::npos) {
      return false;
    }
  }
  void* memory = nullptr;
  const demangle_component* tree =
      cplus_demangle_v3_components(mangled.c_str(), kDemangleOptions, &memory);
  const std::unique_ptr<void, decltype(&std::free)> owner(memory, &std::free);
  return tree != nullptr && is_small_tree(tree);
}

// The demangler allocates nothing, so it is safe to leave by an exception.
void append_demangled(const char* piece, std::size_t length, void* output) {
  if (static_cast<std::string*>(output)->append(piece, length).size() > kMaxDemangledLength) {
    throw std::length_error("demangled name");
  }
}

std::optional<std::string> demangle_cxx(const std::string& mangled) {
  if (!is_safe_to_print(mangled)) {
    return std::nullopt;
  }
  try {
    std::string text;
    const int printed =
        cplus_demangle_v3_callback(mangled.c_str(), kDemangleOptions, append_demangled, &text);
    return printed != 0 ? std::optional(std::move(text)) : std::nullopt;
  } catch (const std::length_error&) {
    return std::nullopt;
  }
}

// Rust's legacy names are C++ names whose last part is a hash, with punctuation spelled out.
std::string tidy_if_rust(std::string name) {
  constexpr std::string_view kHashPrefix = "::h";
  constexpr std::size_t kHashDigits = 16;
  const std::size_t hash = name.rfind(kHashPrefix);
  if (hash == std::string::npos || name.size() != hash + kHashPrefix.size() + kHashDigits ||
      name.find_first_not_of("0123456789abcdef", name.size() - kHashDigits) != std::string::npos) {
    return name;
  }
  static constexpr auto kEscapes = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"_$LT$", "<"}, {"$LT$", "<"},  {"$GT$", ">"},   {"$LP$", "("},  {"$RP$", ")"},
      {"$RF$", "&"},  {"$BP$", "*"},  {"$SP$", "@"},   {"$C$", ","},   {"..", "::"},
      {"$u20$", " "}, {"$u27$", "'"}, {"$u2b$", "+"},  {"$u3b$", ";"}, {"$u3d$", "="},
      {"$u5b$", "["}, {"$u5d$", "]"}, {"_$u7b$", "{"}, {"$u7b$", "{"}, {"$u7d$", "}"},
  });
  std::string tidy;
  for (std::string_view rest(name.data(), hash); !rest.empty();) {
    // A part that starts with an escape gets an underscore in front.
    const bool starts_part = tidy.empty() || tidy.ends_with("::");
    const auto* escape = std::ranges::find_if(kEscapes, [&](const auto& candidate) {
      return rest.starts_with(candidate.first) && (starts_part || !rest.starts_with('_'));
    });
    tidy += escape != kEscapes.end() ? escape->second : rest.substr(0, 1);
    rest.remove_prefix(escape != kEscapes.end() ? escape->first.size() : 1);
  }
  return tidy;
}

}  // namespace

std::string demangle(std::string_view name) {
  if (name.starts_with("_Z") && name.size() <= kMaxMangledLength) {
    // Link-time optimisation numbers local symbols with .llvm.N, which tells a reader nothing.
    const std::string_view symbol = name.substr(0, name.find('@'));
    if (const auto text = demangle_cxx(std::string(symbol.substr(0, symbol.find(".llvm."))))) {
      return tidy_if_rust(*text).append(name.substr(symbol.size()));
    }
  }
  return std::string(name);
}

}  // namespace memprof::symbols
