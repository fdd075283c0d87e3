#include "memprof/decode/write_back.h"

#include <algorithm>
#include <queue>

#include "memprof/decode/effect.h"

namespace memprof::decode {
namespace {

constexpr std::size_t kMostInstructionsAhead = 32;
constexpr std::uint64_t kBytesOfARun = 96;

// Follows the paths on which the registers of an address keep their values.
class WriteBackSearch {
 public:
  WriteBackSearch(InstructionSet set, const ReadCode& read, const RegisterSum& accessed,
                  unsigned width)
      : set_(set), read_(read), accessed_(accessed), width_(width) {}

  FoundStore from(std::uint64_t address) {
    for (starts_.push(address); !starts_.empty(); starts_.pop()) {
      if (run_stores(starts_.front())) {
        found_.write_back = has_branched_ ? WriteBack::kPerhaps : WriteBack::kSurely;
        return found_;
      }
    }
    return {};
  }

 private:
  bool run_stores(std::uint64_t address) {
    const std::vector<std::byte> bytes = read_(address, kBytesOfARun);
    found_.first = address;
    for (Bytes code = bytes; visit(address);) {
      const std::optional<Effect> effect = decode_effect(set_, code, address);
      if (!effect) {
        return false;
      }
      if (effect->bytes_stored >= width_ && effect->address == accessed_) {
        found_.last = address;
        return true;
      }
      const Control control = effect->control;
      if (control == Control::kCall || effect->writes(accessed_.base) ||
          effect->writes(accessed_.index)) {
        return false;
      }
      has_branched_ |= control == Control::kBranch;
      if (effect->target) {
        starts_.push(*effect->target);
      }
      if (!effect->falls_through()) {
        return false;
      }
      code = code.subspan(effect->length);
      address += effect->length;
      if (control == Control::kBranch) {
        found_.first = address;
      }
    }
    return false;
  }

  bool visit(std::uint64_t address) {
    if (visited_.size() == kMostInstructionsAhead || std::ranges::count(visited_, address) != 0) {
      return false;
    }
    visited_.push_back(address);
    return true;
  }

  InstructionSet set_;
  const ReadCode& read_;
  RegisterSum accessed_;
  unsigned width_;
  std::queue<std::uint64_t> starts_;
  std::vector<std::uint64_t> visited_;
  bool has_branched_ = false;
  FoundStore found_;
};

}  // namespace

FoundStore find_write_back(InstructionSet set, const ReadCode& read, std::uint64_t address,
                           unsigned width) {
  const auto load = decode_effect(set, read(address, kMaxInstructionBytes), address);
  return load && load->address && width != 0
             ? WriteBackSearch(set, read, *load->address, width).from(address)
             : FoundStore();
}

}  // namespace memprof::decode
