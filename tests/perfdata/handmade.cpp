#include "handmade.h"

#include <algorithm>
#include <array>

#include <zstd.h>

namespace memprof::perfdata::handmade {
namespace {

constexpr std::uint64_t kFileHeaderSize = 104;

ByteBuffer letters(std::string_view text) { return join(Bytes(std::as_bytes(std::span(text)))); }

}  // namespace

ByteBuffer zeros(std::size_t count) {
  ByteBuffer out;
  out.append_zeros(count);
  return out;
}

ByteBuffer string(std::string_view text) {
  return join(static_cast<std::uint32_t>(text.size() + 1), letters(text), '\0');
}

ByteBuffer record(std::uint32_t type, const ByteBuffer& body) {
  return join(type, std::uint16_t{0}, static_cast<std::uint16_t>(8 + body.size()), body);
}

ByteBuffer feature_record(std::uint64_t bit, const ByteBuffer& payload) {
  return record(80, join(bit, payload));
}

ByteBuffer note(std::uint32_t version, std::uint32_t kind, const ByteBuffer& payload) {
  return record(65, join(letters("MEMPROF"), '\0', version, kind, payload));
}

ByteBuffer attr(std::uint64_t config, std::uint32_t size) {
  const abi::EventAttr known{.type = abi::kTypeRaw,
                             .size = size,
                             .config = config,
                             .sample_type = abi::kSampleIdentifier | abi::kSampleIp,
                             .config1 = 30,
                             .config2 = 2,
                             .config3 = 3,
                             .config4 = 4};
  ByteBuffer out = join(bytes_of(known).first(std::min<std::size_t>(size, sizeof known)));
  while (out.size() < size) {
    out.put('?');
  }
  return out;
}

ByteBuffer sample(std::uint64_t ip, std::uint64_t id) { return record(9, join(id, ip)); }

ByteBuffer pipe_header() { return join(letters("PERFILE2"), word(16)); }

ByteBuffer pipe_start() { return join(pipe_header(), record(64, join(attr(), word(1)))); }

ByteBuffer File::bytes() const {
  ByteBuffer ids;
  ByteBuffer entries;
  for (const ByteBuffer& one : attrs) {
    entries.append(join(one, word(kFileHeaderSize + ids.size()), word(8)).bytes());
    ids.put(word(ids.size() / 8 + 1));
  }
  const std::uint64_t attrs_at = kFileHeaderSize + ids.size();
  const std::uint64_t data_at = attrs_at + entries.size();

  std::array<std::uint64_t, 4> bits{};
  ByteBuffer table;
  ByteBuffer payloads;
  for (const auto& [bit, payload] : features) {
    bits.at(bit / 64) |= word(1) << bit % 64;
    table.put(word(data_at + data.size() + 16 * features.size() + payloads.size()));
    table.put(word(payload.size()));
    payloads.append(payload.bytes());
  }
  return join(letters("PERFILE2"), kFileHeaderSize, word(entries.size() / attrs.size()), attrs_at,
              word(entries.size()), data_at, word(data.size()), zeros(16), bits, ids, entries, data,
              table, payloads);
}

ByteBuffer deflated(const ByteBuffer& plain) {
  std::vector<std::byte> out(ZSTD_compressBound(plain.size()));
  out.resize(ZSTD_compress(out.data(), out.size(), plain.bytes().data(), plain.size(), 1));
  return join(Bytes(out));
}

}  // namespace memprof::perfdata::handmade
