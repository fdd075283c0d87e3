#include "sites.h"

#include <algorithm>

#include "memprof/decode/instruction.h"

namespace memprof::c2c {
namespace {

constexpr std::uint64_t kNearbyBytes = 512;

}  // namespace

CodeReader::Decoded CodeReader::decode_at(access::Module& module, std::uint64_t place) {
  const symbols::ElfFile* const image = module.image();
  const auto address = image != nullptr ? module.address_of(place) : std::nullopt;
  const auto set =
      address ? decode::instruction_set_of(image->is_64_bit(), image->machine()) : std::nullopt;
  if (!set) {
    return {};
  }
  // Each read of the image opens its file again, and the search ahead seldom goes far.
  const std::vector<std::byte> nearby = image->read(*address, kNearbyBytes);
  const auto read = [&](std::uint64_t at, std::uint64_t size) {
    const std::uint64_t skipped = at - *address;  // huge for a jump back
    if (skipped > nearby.size() || size > nearby.size() - skipped) {
      return image->read(at, size);
    }
    const Bytes wanted = Bytes(nearby).subspan(skipped, size);
    return std::vector(wanted.begin(), wanted.end());
  };
  const auto instruction =
      decode::decode_instruction(*set, read(*address, decode::kMaxInstructionBytes));
  if (!instruction) {
    return {};
  }
  const unsigned width = instruction->access_width;
  return {instruction->access.op, static_cast<std::uint8_t>(std::min<unsigned>(width, UINT8_MAX)),
          (instruction->access.op & abi::kOpStore) != 0
              ? decode::WriteBack::kSurely
              : decode::find_write_back(*set, read, *address, width)};
}

SampledCode CodeReader::read(query::KeyReader& reader, const access::Access& access) {
  access::Access leaf = access;
  leaf.callchain = {};
  reader.resolver().stack(leaf, stack_);
  const access::CodePlace& found = stack_.front();
  SampledCode code{found.module, found.address - found.shift, found.hint};
  if (code.module == nullptr) {
    return code;
  }
  const Decoded decoded =
      decoded_[code.module].get(code.place, [&] { return decode_at(*code.module, code.place); });
  // Otherwise the sample's IP has skidded, or it is of the instruction's other operand.
  const std::uint64_t sampled = access.data_src & (abi::kOpLoad | abi::kOpStore);
  if (sampled != 0 && (decoded.op & sampled) == sampled) {
    code.width = decoded.width;
    code.write_back = decoded.write_back;
  }
  return code;
}

std::size_t Sites::Finder::Hash::operator()(const Site& site) const {
  const std::uint64_t names = std::uint64_t{site.object} << 32 | site.field;
  return mix(mix(mix(mix(site.place) + names) + site.line_in_object) + site.to_address);
}

std::uint32_t Sites::Finder::index_of(const Site& site) {
  const auto [entry, added] = indexes_.try_emplace(site);
  if (added) {
    const std::scoped_lock lock(sites_->mutex_);
    entry->second = static_cast<std::uint32_t>(sites_->sites_.size());
    sites_->sites_.push_back(site);
  }
  return entry->second;
}

}  // namespace memprof::c2c
