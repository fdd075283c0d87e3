#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "memprof/base/bytes.h"

// The framing of Arm's Statistical Profiling Extension.
namespace memprof::decode {

enum class SpePacketKind : std::uint8_t {
  kPadding,
  kAlignment,  // the payload is the multiple at which the next packet starts
  kEnd,
  kTimestamp,
  kEvents,
  kDataSource,
  kContext,
  kOperation,
  kAddress,
  kCounter,
  kInvalid,  // one byte that starts no packet
};

// Indexes of address, counter and operation packets.
inline constexpr std::uint8_t kSpeAddressPc = 0;
inline constexpr std::uint8_t kSpeAddressVirtual = 2;
inline constexpr std::uint8_t kSpeAddressPhysical = 3;
inline constexpr std::uint8_t kSpeCounterTotal = 0;
inline constexpr std::uint8_t kSpeOperationLoadStore = 1;

struct SpePacket {
  SpePacketKind kind = SpePacketKind::kInvalid;
  std::uint8_t index = 0;
  std::uint8_t size = 1;  // of header and payload
  std::uint64_t payload = 0;
};

// The packet that `bytes` starts with, or nothing if they end before it does.
std::optional<SpePacket> parse_spe_packet(Bytes bytes);

}  // namespace memprof::decode
