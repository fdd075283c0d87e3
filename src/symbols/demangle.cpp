#include "memprof/symbols/demangle.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <cstdlib>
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

constexpr std::size_t kMaxMangledLength = 32768;
constexpr std::size_t kLongestOnAnyStack = 1024;  // libiberty's own limit, which we lift
constexpr std::size_t kLargestStack = 256 << 20;
constexpr std::size_t kMaxDemangledLength = 65536;
constexpr std::size_t kMaxTreeSize = 32768;
constexpr int kHarmlessBackReferences = 12;  // each can double the tree, at most
constexpr int kCxxOptions = DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT;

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
      cplus_demangle_v3_components(mangled.c_str(), kCxxOptions, &memory);
  const std::unique_ptr<void, decltype(&std::free)> owner(memory, &std::free);
  return tree != nullptr && is_small_tree(tree);
}

// The demanglers hold no memory meanwhile, but for a Rust name in Punycode. So it is safe to leave
// them by an exception.
void append_demangled(const char* piece, std::size_t length, void* output) {
  if (static_cast<std::string*>(output)->append(piece, length).size() > kMaxDemangledLength) {
    throw std::length_error("demangled name");
  }
}

std::optional<std::string> run_demangler(decltype(&rust_demangle_callback) demangler,
                                         const std::string& mangled, int options) {
  try {
    std::string text;
    const int printed = demangler(mangled.c_str(), options, append_demangled, &text);
    return printed != 0 ? std::optional(std::move(text)) : std::nullopt;
  } catch (const std::length_error&) {
    return std::nullopt;
  }
}

std::optional<std::string> demangle_cxx(const std::string& mangled) {
  return is_safe_to_print(mangled) ? run_demangler(cplus_demangle_v3_callback, mangled, kCxxOptions)
                                   : std::nullopt;
}

// The demangler keeps all its tables on the stack, and one of them has room for each template
// times each reference. Each is counted twice at most.
std::size_t stack_to_demangle(std::string_view mangled) {
  constexpr std::size_t kForAnyName = 2 << 20;
  constexpr std::size_t kForEachLetter = 1024;
  constexpr std::size_t kForEachPair = 64;
  const auto count = [&](char letter) {
    return static_cast<std::size_t>(std::ranges::count(mangled, letter));
  };
  return kForAnyName + kForEachLetter * mangled.size() +
         kForEachPair * count('I') * (count('R') + count('O'));
}

// On a thread of its own, whose stack is large enough.
std::optional<std::string> demangle_long_cxx(const std::string& mangled) {
  struct Job {
    const std::string& mangled;
    std::optional<std::string> text;
  } job{mangled};
  const auto run = [](void* argument) -> void* {
    Job& given = *static_cast<Job*>(argument);
    given.text = demangle_cxx(given.mangled);
    return nullptr;
  };
  const std::size_t stack_size = stack_to_demangle(mangled);
  pthread_attr_t attributes;
  pthread_t thread{};
  ::pthread_attr_init(&attributes);
  if (stack_size <= kLargestStack && ::pthread_attr_setstacksize(&attributes, stack_size) == 0 &&
      ::pthread_create(&thread, &attributes, run, &job) == 0) {
    ::pthread_join(thread, nullptr);
  }
  ::pthread_attr_destroy(&attributes);
  return job.text;
}

// In a v0 name, "FG" or "DG" and a number of base 62 declare that many lifetimes. The demangler
// counts through them even where it prints nothing, so it must never meet a large one. The same
// letters can be part of a hash or a word. Only there can the G be changed and the name still
// parse.
bool has_runaway_binder(const std::string& mangled) {
  std::string changed = mangled;
  std::size_t digits_to_underscore = 0;
  bool ends_in_underscore = false;
  for (std::size_t at = mangled.size() - 1; at > 0; --at) {
    if (mangled[at] == 'G' && (mangled[at - 1] == 'F' || mangled[at - 1] == 'D') &&
        ends_in_underscore && digits_to_underscore > 1) {
      changed[at] = 'Z';
    }
    ends_in_underscore |= mangled[at] == '_';
    digits_to_underscore = mangled[at] == '_' ? 0 : digits_to_underscore + 1;
  }
  return changed != mangled && !run_demangler(rust_demangle_callback, changed, 0);
}

std::optional<std::string> demangle_rust(const std::string& mangled) {
  return mangled.starts_with("_R") && has_runaway_binder(mangled)
             ? std::nullopt
             : run_demangler(rust_demangle_callback, mangled, 0);
}

// gfortran writes what is in a module as __MODULE_MOD_NAME, with both parts in lower case.
// libiberty has nothing for it.
std::optional<std::string> demangle_fortran(std::string_view name) {
  constexpr std::string_view kSeparator = "_MOD_";
  const std::size_t end = name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.");
  if (!name.starts_with("__") || end == std::string_view::npos || end < 4 || name[2] < 'a' ||
      !name.substr(end - 1).starts_with(kSeparator) || name.size() < end + kSeparator.size()) {
    return std::nullopt;
  }
  return std::string(name.substr(2, end - 3))
      .append("::")
      .append(name.substr(end - 1 + kSeparator.size()));
}

std::optional<std::string> demangle_symbol(const std::string& mangled) {
  if (!mangled.starts_with("_Z") && !mangled.starts_with("_R")) {
    return demangle_fortran(mangled);
  }
  // Rust comes first, since its legacy names are valid in C++ too.
  if (auto text = demangle_rust(mangled)) {
    return text;
  }
  return mangled.size() <= kLongestOnAnyStack ? demangle_cxx(mangled) : demangle_long_cxx(mangled);
}

}  // namespace

std::string demangle(std::string_view name) {
  if (name.starts_with('_') && name.size() <= kMaxMangledLength) {
    // Link-time optimisation numbers local symbols with .llvm.N, which tells a reader nothing.
    const std::string_view symbol = name.substr(0, name.find('@'));
    if (auto text = demangle_symbol(std::string(symbol.substr(0, symbol.find(".llvm."))))) {
      return text->append(name.substr(symbol.size()));
    }
  }
  return std::string(name);
}

}  // namespace memprof::symbols
