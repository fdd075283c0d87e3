#include <array>
#include <cstring>

#include "memprof/decode/spe_packet.h"

namespace memprof::decode {
namespace {

struct HeaderFormat {
  unsigned mask;
  unsigned pattern;
  SpePacketKind kind;
  unsigned index_mask;
};

// The headers that a payload follows.
constexpr auto kHeaderFormats = std::to_array<HeaderFormat>({
    {0xff, 0x71, SpePacketKind::kTimestamp, 0},
    {0xcf, 0x42, SpePacketKind::kEvents, 0},
    {0xcf, 0x43, SpePacketKind::kDataSource, 0},
    {0xfc, 0x64, SpePacketKind::kContext, 3},
    {0xfc, 0x48, SpePacketKind::kOperation, 3},
    {0xf8, 0xb0, SpePacketKind::kAddress, 7},
    {0xf8, 0x98, SpePacketKind::kCounter, 7},
});

// For each first byte, the packet without its payload.
constexpr auto kPacketsByHeader = [] {
  std::array<SpePacket, 256> packets{};
  packets[0x00].kind = SpePacketKind::kPadding;
  packets[0x01].kind = SpePacketKind::kEnd;
  for (unsigned header = 0; header < packets.size(); ++header) {
    for (const HeaderFormat& format : kHeaderFormats) {
      if ((header & format.mask) == format.pattern) {
        packets[header] = {.kind = format.kind,
                           .index = static_cast<std::uint8_t>(header & format.index_mask),
                           .size = static_cast<std::uint8_t>(1 + (1 << ((header >> 4) & 3)))};
      }
    }
  }
  return packets;
}();

// The payload of the packet that `bytes` starts with, which is whole.
std::uint64_t payload_of(Bytes bytes, std::size_t header_size, std::size_t packet_size) {
  const Bytes rest = bytes.subspan(header_size);
  const std::size_t size = packet_size - header_size;
  std::uint64_t payload = 0;
  if (size == 0) {
    return payload;
  }
  if (rest.size() >= sizeof payload) {
    return load<std::uint64_t>(rest.data()) & (UINT64_MAX >> (64 - 8 * size));
  }
  std::memcpy(&payload, rest.data(), size);
  return payload;
}

}  // namespace

std::optional<SpePacket> parse_spe_packet(Bytes bytes) {
  if (bytes.empty()) {
    return std::nullopt;
  }
  const auto first = std::to_integer<unsigned>(bytes[0]);
  const bool is_extended = (first & 0xfc) == 0x20;
  const std::size_t header_size = is_extended ? 2 : 1;
  if (bytes.size() < header_size) {
    return std::nullopt;
  }
  SpePacket packet = kPacketsByHeader[std::to_integer<unsigned>(bytes[header_size - 1])];
  if (is_extended) {
    if (packet.kind == SpePacketKind::kPadding) {
      return SpePacket{.kind = SpePacketKind::kAlignment, .size = 2, .payload = 2U << (first & 3)};
    }
    if (packet.kind != SpePacketKind::kAddress && packet.kind != SpePacketKind::kCounter) {
      return SpePacket{};
    }
    packet.index |= static_cast<std::uint8_t>((first & 3) << 3);
    ++packet.size;
  }
  if (bytes.size() < packet.size) {
    return std::nullopt;
  }
  packet.payload = payload_of(bytes, header_size, packet.size);
  return packet;
}

}  // namespace memprof::decode
