#include "memprof/abi/trace_records.h"

namespace memprof::abi {

std::uint64_t TimeConversion::to_nanoseconds(std::uint64_t ticks) const {
  if (short_counter) {
    ticks = cycles + ((ticks - cycles) & mask);
  }
  return zero + static_cast<std::uint64_t>((static_cast<__uint128_t>(ticks) * mult) >> shift);
}

std::optional<AuxtraceInfoRecord> decode_auxtrace_info(RecordView record) {
  ByteCursor cursor(record.body());
  AuxtraceInfoRecord info{.kind = static_cast<std::uint32_t>(cursor.read<std::uint64_t>())};
  if (!cursor.ok()) {
    return std::nullopt;
  }
  while (cursor.rest().size() >= sizeof(std::uint64_t)) {
    info.words.push_back(cursor.read<std::uint64_t>());
  }
  return info;
}

std::optional<TimeConversion> decode_time_conversion(RecordView record) {
  ByteCursor cursor(record.body());
  TimeConversion conversion{.shift = cursor.read<std::uint64_t>(),
                            .mult = cursor.read<std::uint64_t>(),
                            .zero = cursor.read<std::uint64_t>()};
  // The record's first form ends here.
  if (!cursor.rest().empty()) {
    conversion.cycles = cursor.read<std::uint64_t>();
    conversion.mask = cursor.read<std::uint64_t>();
    conversion.has_zero = cursor.read<std::uint8_t>() != 0;
    conversion.short_counter = cursor.read<std::uint8_t>() != 0;
  }
  if (!cursor.ok() || conversion.shift >= 64) {
    return std::nullopt;
  }
  return conversion;
}

void encode_auxtrace_info(ByteBuffer& out, const AuxtraceInfoRecord& info) {
  encode_record(out, RecordType::kAuxtraceInfo, 0, [&] {
    out.put(std::uint64_t{info.kind});
    out.append(std::as_bytes(std::span(info.words)));
  });
}

void encode_time_conversion(ByteBuffer& out, const TimeConversion& conversion) {
  encode_record(out, RecordType::kTimeConv, 0, [&] {
    out.put(conversion.shift);
    out.put(conversion.mult);
    out.put(conversion.zero);
    out.put(conversion.cycles);
    out.put(conversion.mask);
    out.put(conversion.has_zero);
    out.put(conversion.short_counter);
  });
}

}  // namespace memprof::abi
