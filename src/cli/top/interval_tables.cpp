#include "top/interval_tables.h"

#include <cctype>
#include <cerrno>
#include <set>
#include <sstream>
#include <utility>

#include <fmt/format.h>

#include "memprof/base/error.h"
#include "memprof/base/text.h"
#include "open_recording.h"

namespace memprof::cli {
namespace {

class IntervalPrinter {
 public:
  IntervalPrinter(const TopOptions& options, const Context& context)
      : options_(options), context_(context) {}

  std::uint64_t printed() const { return printed_; }

  void print(const WindowFile& window, const LiveRecording::State& state) {
    std::ostringstream messages;
    const Context held{.kernel = context_.kernel,
                       .out = context_.out,
                       .err = messages,
                       .machine = context_.machine,
                       .terminal_width = context_.terminal_width};
    OpenRecording recording(window.analysis, held);
    table::Document document = views::make_report(recording.query(), options_.report);
    if (printed_++ != 0 && options_.analysis.output.format() != render::Format::kJson) {
      context_.out << '\n';
    }
    label(document, window.extent, state);
    recording.write(std::move(document));
    if (!context_.out.flush()) {
      throw file_error("write to standard output", errno);
    }
    say_news(messages.str());
  }

 private:
  void label(table::Document& document, const capture::WindowSink::Extent& extent,
             const LiveRecording::State& state) const {
    const auto nanoseconds = [](std::chrono::nanoseconds time) {
      return static_cast<std::uint64_t>(time.count());
    };
    const render::Format& format = options_.analysis.output.format();
    if (format == render::Format::kJson) {
      document.fields.insert(document.fields.end(),
                             {{"window.number", printed_},
                              {"window.length_ns", nanoseconds(extent.length)},
                              {"window.end_ns", nanoseconds(extent.end)}});
    } else if (format == render::Format::kCsv) {
      for (table::Table& table : document.tables) {
        table.fields.insert(table.fields.begin(), {"window", fmt::to_string(printed_)});
      }
    } else {
      using Seconds = std::chrono::duration<double>;
      document.header.insert(
          document.header.begin(),
          fmt::format("{}, from {:.1f} s to {:.1f} s{}{}", state.subject,
                      Seconds(extent.end - extent.length).count(), Seconds(extent.end).count(),
                      state.ending.empty() ? "" : ": ", state.ending));
    }
  }

  // Most messages would come again at each interval, with other numbers in them.
  void say_news(const std::string& messages) {
    for (const std::string_view line : split(messages, '\n')) {
      std::string words(line);
      std::erase_if(words, [](unsigned char letter) { return std::isalpha(letter) == 0; });
      if (!line.empty() && said_.insert(std::move(words)).second) {
        context_.err << fmt::format("{} (window {})\n", line, printed_) << std::flush;
      }
    }
  }

  const TopOptions& options_;
  const Context& context_;
  std::uint64_t printed_ = 0;
  std::set<std::string> said_;
};

}  // namespace

void print_interval_tables(LiveRecording& recording, const TopOptions& options,
                           const Context& context) {
  IntervalPrinter printer(options, context);
  for (std::uint64_t shown = 0;;) {
    const LiveRecording::State state = recording.wait_for_newer(shown, options.interval);
    if (state.has_failed) {
      return;
    }
    if (std::exchange(shown, state.version) == state.version) {
      continue;
    }
    const WindowFile window = recording.take_window();
    printer.print(window, state);
    if (!state.ending.empty() || printer.printed() == options.iterations) {
      if (!options.saved_file.empty()) {
        recording.save(window);
      }
      return;
    }
  }
}

}  // namespace memprof::cli
