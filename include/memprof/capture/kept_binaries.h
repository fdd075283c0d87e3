#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "memprof/base/descriptor.h"

namespace memprof::capture {

struct MappedBuild {
  std::string path;
  std::string build_id;
  std::shared_ptr<const Descriptor> file;  // if it was held open, which outlasts its path
};

inline constexpr std::uint64_t kMostKeptBytes = std::uint64_t{2} << 30;
// This takes no time that a user would notice. So a small program that only Ctrl-C ever ends still
// has its copy.
inline constexpr std::uint64_t kMostKeptBytesAfterStop = 16 << 20;

// Copies the binaries that a user may rebuild into `folder`, named by build id, so that a recording
// from before a fix can still be compared with one from after. One that is gone already gets the
// name under which every report looks for it. Those recorded longest ago make room
// for them. A recording is whole without its copies, so what cannot be copied is passed over,
// and the result is then a line that says why and what to do. `was_stopped` is asked all along.
std::optional<std::string> keep_binaries(std::span<const MappedBuild> builds,
                                         const std::string& folder,
                                         std::uint64_t most_bytes = kMostKeptBytes,
                                         const std::function<bool()>& was_stopped = {});

}  // namespace memprof::capture
