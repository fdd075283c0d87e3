// What a module's code says of a whole function, for listing it.
#include "memprof/access/module.h"
#include "memprof/decode/instruction.h"
#include "memprof/symbols/demangle.h"

namespace memprof::access {

std::string Module::instruction_text(std::uint64_t place) {
  const auto address = image() != nullptr ? address_of(place) : std::nullopt;
  const auto set =
      address ? decode::instruction_set_of(image()->is_64_bit(), image()->machine()) : std::nullopt;
  return set ? decode::instruction_text(*set, image()->read(*address, decode::kMaxInstructionBytes),
                                        *address)
                   .value_or("")
             : "";
}

std::vector<std::uint64_t> Module::instructions_around(std::uint64_t place) {
  constexpr std::uint64_t kLongestListed = 1 << 20;
  const auto address = image() != nullptr ? address_of(place) : std::nullopt;
  const auto function = address ? function_around(*address) : std::nullopt;
  const auto set = function ? decode::instruction_set_of(image()->is_64_bit(), image()->machine())
                            : std::nullopt;
  if (!set || function->size() > kLongestListed) {
    return {};
  }
  const std::vector<std::byte> code = image()->read(function->start, function->size());
  std::vector<std::uint64_t> places;
  for (std::size_t offset = 0; offset < code.size();) {
    const auto decoded = decode::decode_instruction(*set, Bytes(code).subspan(offset));
    if (!decoded) {
      break;  // what follows could be read from the middle of an instruction
    }
    places.push_back(function->start + offset + (place - *address));
    offset += decoded->length;
  }
  return places;
}

std::optional<Module::OwnFrame> Module::listed_frame(std::uint64_t place) {
  const auto address = address_of(place);
  if (!address) {
    return std::nullopt;
  }
  if (auto own = own_frame_at(*address)) {
    return own;
  }
  const std::vector<symbols::SourceFrame> frames = frames_at(*address);
  if (frames.empty() || frames.back().line == 0 || frames.back().file.empty()) {
    return std::nullopt;
  }
  const symbols::SourceFrame& outermost = frames.back();
  return OwnFrame{symbols::demangle(outermost.function), file_and_line(outermost), outermost.file,
                  outermost.line};
}

}  // namespace memprof::access
