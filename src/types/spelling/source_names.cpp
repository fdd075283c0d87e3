#include "spelling/source_names.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "memprof/base/text.h"

namespace memprof::types {
namespace {

constexpr std::size_t kLongestName = 1024;
constexpr std::size_t kNowhere = std::string_view::npos;

bool is_word_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         (letter >= '0' && letter <= '9') || letter == '_' || letter == '$' ||
         static_cast<unsigned char>(letter) >= 0x80;
}

bool is_printable(std::string_view name) {
  return name.size() <= kLongestName && (is_plain_ascii(name) || printable(name) == name);
}

// Words and `signs`, with brackets that match. So it cannot end the declaration that it is in.
std::string if_only_a_type(std::string name, std::string_view signs) {
  constexpr std::string_view kOpening = "([{";
  constexpr std::string_view kClosing = ")]}";
  std::string awaited;
  for (const char letter : name) {
    if (!is_word_letter(letter) && signs.find(letter) == kNowhere) {
      return "";
    }
    if (const std::size_t kind = kOpening.find(letter); kind != kNowhere) {
      awaited += kClosing[kind];
    } else if (awaited.ends_with(letter)) {
      awaited.pop_back();
    } else if (kClosing.find(letter) != kNowhere || (letter == ';' && awaited.empty())) {
      return "";
    }
  }
  return awaited.empty() ? std::move(name) : "";
}

void replace_all(std::string& text, std::string_view old, std::string_view with) {
  for (std::size_t at = text.find(old); at != kNowhere; at = text.find(old, at + with.size())) {
    text.replace(at, old.size(), with);
  }
}

// Rewrites each path: a run of words and of the signs that join them.
template <typename Rewrite>
std::string with_paths(std::string_view name, std::string_view joining, Rewrite rewrite) {
  std::string text;
  while (!name.empty()) {
    if (!is_word_letter(name.front())) {
      text += name.front();
      name.remove_prefix(1);
      continue;
    }
    const auto* const end = std::ranges::find_if(name, [&](char letter) {
      return !is_word_letter(letter) && joining.find(letter) == kNowhere;
    });
    const std::string_view path(name.begin(), end);
    text += rewrite(path);
    name.remove_prefix(path.size());
  }
  return text;
}

// `arguments` are those before it, of a template of the standard library.
bool is_default_argument(const std::string& last, const std::vector<std::string>& arguments) {
  constexpr auto kOfFirst = std::to_array<std::string_view>(
      {"less", "hash", "equal_to", "char_traits", "default_delete"});
  return last.starts_with("std::allocator<") || std::ranges::any_of(kOfFirst, [&](auto name) {
           return last == "std::" + std::string(name) + "<" + arguments.front() + ">";
         });
}

// Reads up to the end of one template argument.
std::string without_default_arguments(std::string_view& rest) {
  constexpr auto kTemplates = std::to_array<std::string_view>(
      {"std::vector", "std::deque", "std::list", "std::forward_list", "std::basic_string", "map",
       "set", "std::unique_ptr", "std::basic_string_view"});
  std::string text;
  for (int depth = 0; !rest.empty() && (depth > 0 || (rest[0] != ',' && rest[0] != '>'));) {
    const char letter = rest.front();
    rest.remove_prefix(1);
    depth += (letter == '(' ? 1 : 0) - (letter == ')' ? 1 : 0);
    if (letter != '<') {
      text += letter;
      continue;
    }
    std::vector<std::string> arguments;
    for (char after = ','; after == ',' && !rest.empty();) {
      arguments.push_back(without_default_arguments(rest));
      after = rest.empty() ? '>' : rest.front();
      rest.remove_prefix(rest.empty() ? 0 : 1);
    }
    const std::string_view name = std::string_view(text).substr(text.find_last_of(" (") + 1);
    const bool has_defaults =
        name.starts_with("std::") &&
        std::ranges::any_of(kTemplates, [&](auto end) { return name.ends_with(end); });
    while (has_defaults && arguments.size() > 1 &&
           is_default_argument(arguments.back(), arguments)) {
      arguments.pop_back();
    }
    text += '<';
    for (const std::string& argument : arguments) {
      text += (&argument != &arguments.front() ? ", " : "") + argument;
    }
    text += '>';
  }
  return std::string(trim(text));
}

// The standard library's types are public one module down, wherever they are defined.
std::string public_rust_path(std::string_view path) {
  constexpr auto kPrelude =
      std::to_array<std::string_view>({"Vec", "String", "Box", "Option", "Send", "Sync"});
  const std::vector<std::string_view> parts = memprof::split(path, ':');
  if (std::ranges::find(kPrelude, parts.back()) != kPrelude.end()) {
    return std::string(parts.back());
  }
  std::string text = "std::";
  if (parts.size() > 2) {
    text += std::string(parts[1]) + "::";
  }
  if (parts.size() > 3 && (parts[2] == "atomic" || parts[2] == "mpsc")) {
    text += std::string(parts[2]) + "::";
  }
  return text + std::string(parts.back());
}

}  // namespace

bool is_identifier(std::string_view name) {
  return !name.empty() && (name[0] < '0' || name[0] > '9') &&
         std::ranges::all_of(name, is_word_letter) && is_printable(name);
}

std::string cxx_name(std::string_view name) {
  // A lambda's type and an unnamed one have no name in the source.
  if (!is_printable(name) || name.find("lambda(") != kNowhere ||
      name.find("<unnamed") != kNowhere || name.find(" at ") != kNowhere) {
    return "";
  }
  std::string text(name);
  replace_all(text, "(anonymous namespace)::", "");
  replace_all(text, "std::__cxx11::", "std::");
  replace_all(text, "std::__1::", "std::");
  replace_all(text, "::_V2::", "::");
  // As gcc says them.
  replace_all(text, "long long unsigned int", "unsigned long long");
  replace_all(text, "long unsigned int", "unsigned long");
  replace_all(text, "short unsigned int", "unsigned short");
  std::string_view rest = text;
  std::string shorter = without_default_arguments(rest);
  replace_all(shorter, "std::basic_string<char>", "std::string");
  return rest.empty() ? if_only_a_type(std::move(shorter), " :<>,*&()[]-") : "";
}

std::string rust_name(std::string_view name, std::string_view scope) {
  // A closure's traits are not written as rustc records them.
  if (!is_printable(name) || name.find("::ops::function::") != kNowhere) {
    return "";
  }
  std::string text(name);
  replace_all(text, ", alloc::alloc::Global>", ">");
  replace_all(text, ", std::hash::random::RandomState>", ">");
  replace_all(text, ", std::collections::hash::map::RandomState>", ">");
  const std::string_view crate = scope.substr(0, scope.find(':'));
  text = with_paths(text, ":", [&](std::string_view path) {
    const std::size_t first_end = path.find("::");
    if (first_end == kNowhere) {
      return std::string(path);
    }
    const std::string_view first = path.substr(0, first_end);
    if (first == "core" || first == "alloc" || first == "std") {
      return public_rust_path(path);
    }
    if (path.starts_with(scope)) {
      return std::string(path.substr(scope.size()));
    }
    return first == crate ? "crate" + std::string(path.substr(first_end)) : std::string(path);
  });
  text = if_only_a_type(std::move(text), " :<>,*&()[];-+=!");
  // DWARF has no lifetimes, and a reference in a struct must have one.
  replace_all(text, "&", "&'static ");
  return text;
}

std::string go_name(std::string_view name, std::string_view scope) {
  // Generic code is compiled for shapes of types, which have no name in the source.
  if (!is_printable(name) || name.find("go.shape.") != kNowhere) {
    return "";
  }
  std::string text = with_paths(name, "./-%", [&](std::string_view path) {
    return path.substr(go_package_of(path) == scope ? scope.size() : path.rfind('/') + 1);
  });
  replace_all(text, "interface {}", "interface{}");
  return if_only_a_type(std::move(text), " .,*()[]{};<-");
}

std::string_view go_package_of(std::string_view name) {
  const std::string_view path = name.substr(0, name.find_first_of("[<* "));
  return path.substr(0, path.rfind('.') + 1);
}

}  // namespace memprof::types
