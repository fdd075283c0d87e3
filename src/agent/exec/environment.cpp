#include "exec/environment.h"

#include <elf.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "loader/loaded_objects.h"
#include "runtime/own_memory.h"
#include "runtime/system_call.h"
#include "session.h"
#include "thread.h"

namespace memprof::agent {
namespace {

constexpr std::string_view kPreload = "LD_PRELOAD";
constexpr std::string_view kAgentName = "/" MEMPROF_AGENT_FILE_NAME;
constexpr std::string_view kParentPrefix = ":parent=";
constexpr std::size_t kParentDigits = 16;

const char* value_in(const char* entry, std::string_view name) {
  return std::strncmp(entry, name.data(), name.size()) == 0 && entry[name.size()] == '='
             ? entry + name.size() + 1
             : nullptr;
}

bool is_agents_own(const char* entry) {
  return value_in(entry, channel::kAddressVariable) != nullptr ||
         value_in(entry, channel::kSpareVariable) != nullptr;
}

// The user's own value of LD_PRELOAD, or null if the agent is all that there is.
const char* without_agent(const char* preload) {
  std::string_view rest = preload;
  const std::string_view first = freestanding::take_field(rest, ':');
  if (!first.ends_with(kAgentName)) {
    return preload;
  }
  return preload[first.size()] == ':' ? preload + first.size() + 1 : nullptr;
}

// What the program should see in place of the entry, or null. The original is left as it is, since
// /proc/self/environ shows it.
char* visible_entry(char* entry) {
  if (is_agents_own(entry)) {
    return nullptr;
  }
  const char* const preload = value_in(entry, kPreload);
  const char* const users = preload == nullptr ? nullptr : without_agent(preload);
  if (users == preload) {
    return entry;
  }
  auto* const copy = users == nullptr ? nullptr : static_cast<char*>(allocate_pages(strlen(entry)));
  if (copy != nullptr) {
    append_text(copy, kPreload, "=", users);
  }
  return copy;
}

// Some runtimes look for the auxiliary vector just after the initial array, so what is freed there
// must read as pairs that mean nothing.
void hide_in(char** entries, bool is_initial) {
  char** kept = entries;
  char** entry = entries;
  for (; *entry != nullptr; ++entry) {
    if (char* const visible = visible_entry(*entry)) {
      *kept++ = visible;
    }
  }
  const bool makes_pairs = is_initial && (entry - kept) % 2 == 0;
  for (char** freed = kept; freed < entry; ++freed) {
    *freed = makes_pairs && (freed - kept) % 2 != 0 ? pointer_to<char>(AT_IGNORE) : nullptr;
  }
}

std::size_t count_entries(const char* const* environment) {
  std::size_t count = 0;
  while (environment != nullptr && environment[count] != nullptr) {
    ++count;
  }
  return count;
}

// Beyond the given entries: two of the agent's, and the null.
constexpr std::size_t kMoreEntries = 3;

std::size_t bytes_for_child(const char* const* given) {
  constexpr std::size_t kNamesAndSeparators = 64;
  const char* const preload = find_variable(given, kPreload);
  return (count_entries(given) + kMoreEntries) * sizeof(char*) + kNamesAndSeparators +
         (preload != nullptr ? std::strlen(preload) : 0) + std::strlen(agent_path()) +
         sizeof session().address + kParentPrefix.size() + kParentDigits;
}

// Gives the end of the text, which is `text` itself if the child is to have no LD_PRELOAD.
char* write_preload(char* text, const char* users, bool with_agent) {
  if (!with_agent && users == nullptr) {
    return text;
  }
  char* end = append_text(text, kPreload, "=", with_agent ? agent_path() : "");
  if (users != nullptr) {
    end = append_text(end, with_agent ? ":" : "", users);
  }
  *end++ = '\0';
  return end;
}

// Asks the kernel once for each page in turn.
class PageChecker {
 public:
  bool can_read(const void* address) {
    const std::uintptr_t page = address_of(address) / kSmallestPageBytes;
    if (page != readable_page_ && kernel_can_read(address, 1)) {
      readable_page_ = page;
    }
    return page == readable_page_;
  }

  bool can_read_text(const char* text) {
    while (can_read(text)) {
      const std::size_t left_in_page = kSmallestPageBytes - address_of(text) % kSmallestPageBytes;
      if (std::memchr(text, '\0', left_in_page) != nullptr) {
        return true;
      }
      text += left_in_page;
    }
    return false;
  }

 private:
  std::uintptr_t readable_page_ = UINTPTR_MAX;
};

char* write_address(char* text, bool is_new_process) {
  char* end = append_text(text, channel::kAddressVariable, "=", session().address.data());
  if (is_new_process) {
    const std::uint32_t tid = current_thread != nullptr ? current_thread->tid : session().pid;
    end = append_text(end, kParentPrefix);
    end =
        std::to_chars(end, end + kParentDigits, channel::Owner{session().pid, tid}.word(), 16).ptr;
  }
  *end++ = '\0';
  return end;
}

}  // namespace

bool kernel_can_read_launch(const char* path, const char* const* environment) {
  PageChecker texts;
  if (!texts.can_read_text(path)) {
    return false;
  }
  if (environment == nullptr || environment == environ) {
    return true;
  }
  PageChecker entries;
  for (; entries.can_read(static_cast<const void*>(environment)); ++environment) {
    if (*environment == nullptr || !texts.can_read_text(*environment)) {
      return *environment == nullptr;
    }
  }
  return false;
}

const char* find_variable(const char* const* environment, std::string_view name) {
  const char* found = nullptr;
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    const char* const value = value_in(*environment, name);
    found = value != nullptr ? value : found;
  }
  return found;
}

void hide_variables(char** initial) {
  if (find_variable(initial, channel::kAddressVariable) == nullptr) {
    return;
  }
  hide_in(initial, true);
  if (environ != initial && environ != nullptr) {
    hide_in(environ, false);
  }
}

bool names_another_recorder(const char* const* environment) {
  const char* const value = find_variable(environment, channel::kAddressVariable);
  return value != nullptr && !std::string_view(value).starts_with(session().address.data());
}

std::string_view without_parent(std::string_view value) {
  value.remove_suffix(value.size() - std::min(value.find(kParentPrefix), value.size()));
  return value;
}

channel::Owner parent_named_in(std::string_view value) {
  std::uint64_t word = 0;
  if (const std::size_t mark = value.find(kParentPrefix); mark != std::string_view::npos) {
    std::from_chars(&value[mark] + kParentPrefix.size(), value.end(), word, 16);
  }
  return channel::Owner::of(word);
}

ChildEnvironment::ChildEnvironment(char* const* given, bool with_agent, bool is_new_process)
    : scratch_(bytes_for_child(given)), entries_(given) {
  if (scratch_.data() == nullptr) {
    return;
  }
  const std::size_t count = count_entries(given);
  char** const entries = reinterpret_cast<char**>(scratch_.data());
  char* const preload_entry = reinterpret_cast<char*>(entries + count + kMoreEntries);
  const char* const preload = find_variable(given, kPreload);
  const char* const users = preload != nullptr ? without_agent(preload) : nullptr;
  char* const address_entry = write_preload(preload_entry, users, with_agent);

  char** end = entries;
  for (char* const entry : std::span(given, count)) {
    if (preload != nullptr && value_in(entry, kPreload) == preload) {
      end = users != nullptr ? std::fill_n(end, 1, preload_entry) : end;
    } else if (!is_agents_own(entry)) {
      *end++ = entry;
    }
  }
  if (with_agent) {
    char* const spare_entry = write_address(address_entry, is_new_process);
    *append_text(spare_entry, channel::kSpareVariable, "=") = '\0';
    *end++ = users == nullptr ? preload_entry : spare_entry;
    *end++ = address_entry;
  }
  *end = nullptr;
  entries_ = entries;
}

}  // namespace memprof::agent
