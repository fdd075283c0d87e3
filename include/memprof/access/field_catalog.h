#pragma once

#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "memprof/access/attribution.h"
#include "memprof/access/data_object.h"
#include "memprof/types/claim.h"
#include "memprof/types/path.h"

namespace memprof::access {

// The part of a type that accesses of one width start in. Array indexes count as zero throughout.
struct TypeField {
  // Hints where no member is named: "Particle+0x1c" in a hole, "(double)" for a plain scalar.
  NameId name = kNoName;       // "Particle::vx"
  NameId type_name = kNoName;  // "Particle"
  NameId typeoff = kNoName;    // "Particle+0x18 (vx)"
  bool is_member = false;
  bool is_in_hole = false;

  const types::Type* type = nullptr;
  // Of the member in `type`. For an array, those of one element.
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::size_t step = 0;  // where that member is on the path

  // Every struct and union that the access is in, outermost first, and where in each.
  std::vector<types::TypeOffset> records;
  std::uint32_t width = 0;  // the bytes accessed, less any in further elements of an array
};

// What the allocations of a site hold. This takes locks and reads DWARF: call it once for each.
types::SiteType site_type(const Site& site);

// The fields of a recording. Threads may share it; FieldResolver adds a cache for each.
class FieldCatalog {
 public:
  FieldCatalog(Attribution& attribution, const Profile& profile);

  Attribution& attribution() const { return attribution_; }
  // The field lives as long as this.
  const TypeField& field(const types::Path& path);
  // Whether an event's samples have the address of the very instruction that made the access.
  bool is_exact(std::uint32_t event) const { return is_exact_[event]; }
  // Such an event has it only for samples that say which way the access went.
  bool is_timed(std::uint32_t event) const { return is_timed_[event]; }

 private:
  TypeField describe(const types::Path& path) const;

  Attribution& attribution_;
  std::vector<bool> is_exact_;
  std::vector<bool> is_timed_;
  std::mutex mutex_;
  std::unordered_map<std::uint64_t, TypeField> fields_;  // by the path's key
};

}  // namespace memprof::access
