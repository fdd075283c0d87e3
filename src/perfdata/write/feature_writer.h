#pragma once

#include <map>
#include <span>

#include "file_format.h"
#include "memprof/perfdata/features.h"
#include "memprof/perfdata/notes.h"

namespace memprof::perfdata {

// The payload of each feature section that has something to say, in the file's order.
using FeatureSections = std::map<Feature, ByteBuffer>;

FeatureSections encode_features(const Features& features, std::span<const Event> events,
                                const CaptureSettings& settings);

// An attribute at the length that its `size` field states.
Bytes attr_bytes(const abi::EventAttr& attr);

}  // namespace memprof::perfdata
