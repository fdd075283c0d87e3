#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "memprof/access/access.h"
#include "memprof/access/field_catalog.h"
#include "memprof/access/object_catalog.h"
#include "memprof/access/resolver.h"
#include "memprof/base/memo.h"
#include "memprof/types/debug_types.h"

namespace memprof::access {

struct FoundField {
  const TypeField* field = nullptr;  // null if the type is not known
  // The field's name, or else a hint of the offset in a small object: "+0x18".
  NameId name = kNoName;
  std::uint64_t start = 0;  // the runtime address of the member; zero if there is no address
  types::Evidence evidence = types::Evidence::kPointer;
  bool is_disputed = false;  // there is no field because the sources disagree
  // The byte of the outermost type that is known, with its array indexes. See types::Claim.
  types::TypeOffset place;
  bool is_indexed = false;
};

// One worker's way to types and fields. An answer never depends on what was asked before.
class FieldResolver {
 public:
  FieldResolver(FieldCatalog& catalog, Resolver& resolver)
      : catalog_(catalog), resolver_(resolver) {}

  // `object` is what ObjectResolver gives for the access.
  FoundField find(const Access& access, const DataObject& object);
  // The same for a batch, whose cache misses overlap.
  void find(Batch batch, std::span<const FoundCode> code, ObjectResolver& objects,
            std::span<FoundField> out);

  // The object's name. A pool's chunk holds many kinds, so there the name starts with the struct
  // that the accessing code sees: "Order in 64 KiB allocated at arena.c:6".
  NameId object_name(const Access& access, const DataObject& object) {
    const bool is_pool = object.site != nullptr && object.site->pool != Site::Pool::kNone;
    return is_pool ? name_in_pool(access, object) : object.name;
  }

 private:
  // Where a claim leads.
  struct Member {
    const TypeField* field = nullptr;
    NameId name = kNoName;
    std::uint64_t within = 0;  // the access's offset in it
  };

  // What an instruction's own code says.
  struct Code {
    types::InstructionType type;
    std::optional<Member> member;  // of its own claim, once that has been needed
    bool is_read = false;
  };

  Code& code_of(CodeId id);
  FoundField find(const Access& access, const DataObject& object, CodeId id);
  Member member_of(const types::Claim& claim, std::uint32_t width,
                   types::InstructionType::ByteUse byte_use);
  bool made_the_access(const Access& access, const types::InstructionType& instruction) const;
  NameId name_in_pool(const Access& access, const DataObject& object);
  std::optional<types::Claim> claim_of_site(const DataObject& object, std::uint64_t position,
                                            std::uint32_t width,
                                            const std::optional<types::Claim>& of_code);
  std::optional<types::Claim> claim_of_variable(const DataObject& object, std::uint64_t position,
                                                CodeId code);
  NameId offset_alone(const Access& access, const DataObject& object);

  FieldCatalog& catalog_;
  Resolver& resolver_;
  std::vector<Code> codes_;  // by CodeId
  Memo<types::SiteType> sites_;
  Memo<const types::Type*> variables_;
  Memo<const TypeField*> fields_;
  Memo<NameId> offsets_;
  Memo<NameId> names_in_pools_;
};

}  // namespace memprof::access
