#include <fmt/format.h>

#include "formats.h"
#include "memprof/base/cpu_list.h"

namespace memprof::render {
namespace {

struct PlainText {
  std::string operator()(table::Unknown /*unknown*/) const { return {}; }
  std::string operator()(const std::string& text) const { return text; }
  std::string operator()(std::uint64_t number) const { return fmt::to_string(number); }
  std::string operator()(double number) const { return fmt::to_string(number); }
  std::string operator()(bool truth) const { return truth ? "true" : "false"; }
  std::string operator()(table::Hex hex) const { return fmt::format("{:#x}", hex.value); }
  std::string operator()(table::Share share) const { return fmt::format("{:.6f}", share.value); }
  std::string operator()(const table::Unnamed& unnamed) const { return unnamed.hint; }
  std::string operator()(const table::IdList& ids) const { return cpu_list_text(ids); }
};

}  // namespace

std::string plain_text(const table::Cell& cell) { return std::visit(PlainText{}, cell); }

}  // namespace memprof::render
