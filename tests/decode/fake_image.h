#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/decode/access_finder.h"

// Hand-assembled binaries, and results as text that reads well in an expectation.
namespace memprof::test {

using Code = std::vector<std::byte>;

// From text such as "48 8b 07".
Code from_hex(std::string_view text);
Code from_words(std::initializer_list<std::uint32_t> words);

// The register in slot N holds 0x10000 * (N + 1).
std::vector<std::uint64_t> numbered_registers();

// Such as "load 0x10000", "store overwritten" or "not_memory".
std::string describe_access(std::uint8_t op, std::optional<decode::TimerGap> gap,
                            std::uint64_t address);
// For one instruction at address 0x1000, with `registers` as it left them.
std::string describe_instruction(
    decode::InstructionSet set, const Code& code,
    const std::vector<std::uint64_t>& registers = numbered_registers());

// Code from 0x1000 to 0x40000 and constants from there to 0x50000, all zero at first.
class FakeImage final : public decode::CodeImage {
 public:
  static constexpr std::uint64_t kData = 0x40000;

  explicit FakeImage(decode::InstructionSet set) : set_(set) {}

  void put(std::uint64_t address, const Code& bytes);
  void add_function(std::uint64_t address, const Code& code);

  // An interrupt at `ip`. An access is followed by where it is, as in "load 0x10000 at 0x1000".
  std::string interrupt(std::uint64_t ip,
                        const std::vector<std::uint64_t>& registers = numbered_registers()) const;

  std::vector<Segment> segments() const override;
  Code read(std::uint64_t address, std::uint64_t size) const override;
  std::optional<AddressRange> function_at(std::uint64_t address) override;

 private:
  decode::InstructionSet set_;
  Code bytes_ = Code(0x50000);
  std::vector<AddressRange> functions_;
};

}  // namespace memprof::test
