#include "memprof/host/system_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "memprof/base/descriptor.h"
#include "memprof/base/text.h"

namespace memprof::host {

std::optional<std::string> read_bytes(const std::filesystem::path& file, std::size_t max_bytes) {
  const Descriptor fd(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!fd) {
    return std::nullopt;
  }
  // These files do not know their size until they are read.
  std::string text;
  std::array<char, 4096> block{};
  while (text.size() < max_bytes) {
    const std::size_t wanted = std::min(block.size(), max_bytes - text.size());
    const ssize_t count = TEMP_FAILURE_RETRY(::read(fd.get(), block.data(), wanted));
    if (count < 0) {
      return std::nullopt;
    }
    if (count == 0) {
      break;
    }
    text.append(block.data(), static_cast<std::size_t>(count));
  }
  return text;
}

std::optional<std::string> read_text(const std::filesystem::path& file, std::size_t max_bytes) {
  const auto bytes = read_bytes(file, max_bytes);
  return bytes ? std::optional(std::string(trim(*bytes))) : std::nullopt;
}

std::optional<std::uint64_t> read_unsigned(const std::filesystem::path& file) {
  return parse_unsigned(read_text(file).value_or(""));
}

std::optional<std::int64_t> read_signed(const std::filesystem::path& file) {
  const std::string text = read_text(file).value_or("");
  const char* end = text.data() + text.size();
  std::int64_t value = 0;
  const auto result = std::from_chars(text.data(), end, value);
  return result.ec == std::errc{} && result.ptr == end ? std::optional(value) : std::nullopt;
}

std::optional<CpuList> read_cpu_list(const std::filesystem::path& file) {
  const auto text = read_text(file);
  return text ? parse_cpu_list(*text) : std::nullopt;
}

bool path_exists(const std::filesystem::path& path) { return ::access(path.c_str(), F_OK) == 0; }

std::vector<std::string> folder_entries(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  std::ranges::sort(names, [](const std::string& left, const std::string& right) {
    return ::strverscmp(left.c_str(), right.c_str()) < 0;
  });
  return names;
}

std::vector<std::uint64_t> numbered_entries(std::string_view prefix,
                                            const std::filesystem::path& folder) {
  std::vector<std::uint64_t> numbers;
  for (const std::string& name : folder_entries(folder)) {
    if (!name.starts_with(prefix)) {
      continue;
    }
    if (const auto number = parse_unsigned(name.substr(prefix.size()))) {
      numbers.push_back(*number);
    }
  }
  return numbers;
}

CpuList online_cpus(const HostPaths& paths) {
  if (auto cpus = read_cpu_list(paths.sys() / "devices/system/cpu/online");
      cpus && !cpus->empty()) {
    return *cpus;
  }
  const std::string cpuinfo = read_text(paths.proc() / "cpuinfo").value_or("");
  std::string numbers;
  for (const std::string_view line : split(cpuinfo, '\n')) {
    if (const auto parts = split(line, ':'); parts.size() == 2 && parts[0] == "processor") {
      numbers.append(numbers.empty() ? "" : ",").append(parts[1]);
    }
  }
  return parse_cpu_list(numbers.empty() ? "0" : numbers).value_or(CpuList{0});
}

}  // namespace memprof::host
