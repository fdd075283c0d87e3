#pragma once

#include <fcntl.h>

#include <chrono>
#include <cstdint>
#include <string>

#include <gmock/gmock.h>

#include "capture/recorded_file.h"
#include "memprof/capture/window_sink.h"
#include "support/recording_builder.h"
#include "support/temp_dir.h"

namespace memprof::test {

inline constexpr std::uint64_t kRoundNs = 100'000'000;
inline constexpr std::uint64_t kRoundsInWindow = 10;

// Plays the recorder, with a clock of its own that the records' times follow.
class WindowFixture : public testing::Test {
 protected:
  WindowFixture() {
    records.events.resize(1);
    records.events.front().attr.type = abi::kTypeSoftware;
    sink.begin(records.events, records.features, records.settings);
  }

  void end_round(const capture::RoundNotes& notes = {}) {
    sink.add_records(records.records.bytes());
    records.records.clear();
    sink.add_notes(notes);
    now += kRoundNs;
    sink.end_round(true);
  }

  // Rounds with one sample each.
  void run(std::uint64_t rounds, std::uint32_t pid) {
    for (std::uint64_t round = 0; round < rounds; ++round) {
      records.sample({.pid = pid, .tid = pid, .time = now});
      end_round();
    }
  }

  // Gives the file's path.
  std::string write() {
    std::string path = folder / "window.data";
    extent = sink.write(Descriptor(::creat(path.c_str(), 0600)).get(), path);
    return path;
  }

  TempDir folder;
  std::uint64_t now = kRoundNs;
  RecordingBuilder records;
  capture::WindowSink sink{
      std::chrono::nanoseconds(kRoundsInWindow * kRoundNs),
      [this] { return capture::WindowSink::Clock::time_point(std::chrono::nanoseconds(now)); }};
  capture::WindowSink::Extent extent;
};

}  // namespace memprof::test
