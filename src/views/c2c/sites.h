#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "memprof/access/access.h"
#include "memprof/base/memo.h"
#include "memprof/decode/write_back.h"
#include "memprof/query/analysis.h"

namespace memprof::c2c {

// What is known of the instruction that a sample names.
struct SampledCode {
  access::Module* module = nullptr;
  std::uint64_t place = 0;
  access::NameId hint = access::kNoName;
  // These are set only if it was decoded, and could have made the access.
  std::uint8_t width = 0;
  decode::WriteBack write_back = decode::WriteBack::kNotSeen;
};

// One worker's reading of sampled instructions.
class CodeReader {
 public:
  SampledCode read(query::KeyReader& reader, const access::Access& access);

 private:
  struct Decoded {
    std::uint8_t op = 0;
    std::uint8_t width = 0;
    decode::WriteBack write_back = decode::WriteBack::kNotSeen;
  };

  static Decoded decode_at(access::Module& module, std::uint64_t place);

  std::vector<access::CodePlace> stack_;
  std::unordered_map<const access::Module*, Memo<Decoded>> decoded_;
};

// What many touches have in common, and only a line that is shown needs.
struct Site {
  access::Module* module = nullptr;
  std::uint64_t place = 0;
  access::NameId code_hint = access::kNoName;
  std::uint32_t pid = 0;
  std::uint64_t to_address = 0;  // added to the id of the line
  access::NameId object = access::kNoName;
  access::NameId field = access::kNoName;
  access::ObjectKind object_kind = access::ObjectKind::kUnknown;
  bool has_extent = false;
  std::uint64_t line_in_object = 0;  // the line's start less the object's, modulo 2^64

  bool operator==(const Site&) const = default;
};

// Threads may add to it at once, or read it at once. Indexes depend on their race.
class Sites {
 public:
  // One worker's way to indexes.
  class Finder {
   public:
    explicit Finder(Sites& sites) : sites_(&sites) {}
    std::uint32_t index_of(const Site& site);

   private:
    struct Hash {
      std::size_t operator()(const Site& site) const;
    };

    Sites* sites_;
    std::unordered_map<Site, std::uint32_t, Hash> indexes_;
  };

  const Site& operator[](std::uint32_t index) const { return sites_[index]; }
  void clear() { sites_.clear(); }

 private:
  std::mutex mutex_;
  std::deque<Site> sites_;
};

}  // namespace memprof::c2c
