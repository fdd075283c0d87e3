#pragma once

#include <functional>
#include <iosfwd>
#include <string>

#include "memprof/cli/command.h"
#include "memprof/render/render.h"
#include "memprof/table/table.h"

namespace memprof::cli {

// Where and how a command prints its tables. The options write to this object.
class Output {
 public:
  // Call it before format_option(), in a command that can write html, pprof and folded.
  void offer_exports() { offers_exports_ = true; }

  Option format_option();  // --format
  Option file_option();    // -o, --output

  const render::Format& format() const { return format_; }
  table::Audience audience() const { return format_.audience; }
  // Empty for standard output.
  std::string file() const { return file_ == "-" ? "" : file_; }
  bool is_terminal(const Context& context) const;

  // Throws the Error that writing would, as far as that can be known beforehand.
  void check_writable() const;
  // A file appears, or is replaced, only once it is whole. These throw Error.
  void write(const table::Document& document, const Context& context) const;
  void deliver(const Context& context, const std::function<void(std::ostream&)>& write) const;

 private:
  render::Format format_ = render::Format::kText;
  bool has_format_ = false;
  bool offers_exports_ = false;
  std::string file_;
};

}  // namespace memprof::cli
