#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "memprof/base/bytes.h"

// libdw reads only ELF files. So sections that we have decompressed or gathered are given to it as
// an ELF image that has nothing else.
namespace memprof::symbols {

// At least this many zeros follow each section, so that any string in it ends.
inline constexpr std::uint64_t kImagePadding = 64;

struct ImagePart {
  std::string name;
  std::uint64_t size = 0;
};

struct ImageLayout {
  ByteBuffer headers;                  // with which the image starts
  std::vector<std::uint64_t> offsets;  // of each section
  std::uint64_t size = 0;              // UINT64_MAX if that class of ELF cannot hold it
};

ImageLayout lay_out_image(std::span<const ImagePart> sections, bool is_64_bit);

}  // namespace memprof::symbols
