#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/perfdata/recording.h"
#include "memprof/perfdata/writer.h"
#include "support/temp_dir.h"

namespace memprof::perfdata {

using Numbers = std::vector<std::uint64_t>;

// All that the reader gets out of a recording, in file order.
struct Reading {
  explicit Reading(const std::string& path);

  Numbers ips() const;

  std::vector<Event> events;
  Features features;
  Notes notes;
  std::vector<abi::Sample> samples;          // their spans are not valid
  std::vector<std::uint32_t> sample_events;  // kUnknown for a sample that was not decoded
  std::vector<std::string> other_records;
  std::string trace;
  std::vector<std::string> warnings;
};

Reading read_bytes(const ByteBuffer& file);

// "cause; remedy" of the Error that reading throws, and empty if it throws none.
std::string error_reading(const std::string& path);
std::string error_reading(const ByteBuffer& file);

std::string text_of(Bytes bytes);
Bytes bytes_of_text(std::string_view text);

struct Form {
  const char* name;
  WriterOptions options;
};

inline constexpr Form kForms[] = {{"file", {}},
                                  {"pipe", {.pipe = true}},
                                  {"zstd_file", {.compress = true}},
                                  {"zstd_pipe", {.pipe = true, .compress = true}}};

}  // namespace memprof::perfdata
