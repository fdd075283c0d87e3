#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "memprof/access/access.h"
#include "memprof/access/field_catalog.h"
#include "memprof/access/object_resolver.h"
#include "memprof/access/region_cache.h"
#include "memprof/base/memo.h"
#include "memprof/types/debug_types.h"

namespace memprof::access {

struct FoundField {
  const Field* field = nullptr;  // null if the type is not known
  // The field's name, or else a hint of the offset in a small object: "+0x18".
  NameId name = kNoName;
  std::uint64_t start = 0;  // the runtime address of the member; zero if there is no address
  types::Evidence evidence = types::Evidence::kPointer;
  bool is_disputed = false;  // there is no field because the sources disagree
};

// One worker's way to types and fields. An answer never depends on what was asked before.
class FieldResolver {
 public:
  FieldResolver(FieldCatalog& catalog, ObjectResolver& objects)
      : catalog_(catalog), objects_(objects) {}

  // `object` is what ObjectResolver gives for the access.
  FoundField find(const Access& access, const DataObject& object);
  // Valid until the next call. Several keys may ask about one batch, and only the first pays.
  std::span<const FoundField> find(Batch batch);

 private:
  // An instruction, or nothing if the module is null.
  struct Code {
    Module* module = nullptr;
    std::optional<std::uint64_t> address;
    std::uint64_t key = 0;
    types::InstructionType type;
  };

  // All that an answer depends on.
  struct Question {
    std::uint64_t ip = 0;
    std::uint64_t addr = 0;
    std::uint64_t clock = 0;
    std::uint64_t data_clock = 0;
    std::uint64_t data_src = 0;
    std::uint32_t pid = 0;
    std::uint32_t event = abi::kAbsent;
    abi::CpuMode mode = abi::CpuMode::kUnknown;

    bool operator==(const Question&) const = default;
  };

  const Code& code_of(const Access& access);
  bool made_the_access(const Access& access, const types::InstructionType& instruction) const;
  std::optional<types::Claim> claim_of_site(const DataObject& object, std::uint64_t position,
                                            const std::optional<types::Claim>& of_code);
  std::optional<types::Claim> claim_of_variable(const DataObject& object, std::uint64_t position,
                                                const Code& code);
  NameId offset_alone(const Access& access, const DataObject& object);

  FieldCatalog& catalog_;
  ObjectResolver& objects_;
  RegionCache<> regions_;
  Code no_code_;
  Memo<Code> codes_;
  Memo<types::SiteType> sites_;
  Memo<const types::Type*> variables_;
  Memo<const Field*> fields_;
  Memo<NameId> offsets_;
  std::array<Question, kBatchSize> asked_;
  std::array<FoundField, kBatchSize> answers_;
};

}  // namespace memprof::access
