#include "memprof/access/field_resolver.h"

#include <algorithm>
#include <bit>

#include <fmt/format.h>

#include "memprof/abi/data_source.h"

namespace memprof::access {
namespace {

using ByteUse = types::InstructionType::ByteUse;
using types::Claim;
using types::Evidence;
using types::hash_with;

// A larger object of no known type is an array or a pool, whose offsets would only scatter rows.
constexpr std::uint64_t kLargestObjectWithOffsets = 1024;

bool has_exact_extent(const DataObject& object) {
  return object.size != 0 && (object.kind == ObjectKind::kHeap || object.module != nullptr);
}

// Whether the whole of the claimed type can lie inside the object.
bool fits_in(const Claim& claim, const DataObject& object, std::uint64_t position) {
  const types::Type& type = *claim.place.type;
  if (claim.place.offset > position) {
    return false;
  }
  const std::uint64_t latest_start = claim.is_indexed ? 0 : position - claim.place.offset;
  return type.is_open_ended || type.size <= object.size - latest_start;
}

// Whether memory of no declared type is plainly a buffer. A file holds bytes until code says more.
// On a stack or among globals, a string function may as well be reaching its own data.
bool is_buffer(const DataObject& object, ByteUse use) {
  if (object.kind == ObjectKind::kFile) {
    return use != ByteUse::kNone;
  }
  return use == ByteUse::kPlain &&
         (object.kind == ObjectKind::kHeap || object.kind == ObjectKind::kAnonymous);
}

}  // namespace

inline FieldResolver::Code& FieldResolver::code_of(CodeId id) {
  if (id >= codes_.size() || !codes_[id].is_read) [[unlikely]] {
    codes_.resize(std::max<std::size_t>(codes_.size(), id + 1));
    const auto [module, place] = resolver_.place_of(id);
    const auto address = module != nullptr ? module->address_of(place) : std::nullopt;
    if (types::DebugTypes* const types = address ? module->types() : nullptr) {
      codes_[id].type = types->instruction(*address);
    }
    codes_[id].is_read = true;
  }
  return codes_[id];
}

bool FieldResolver::made_the_access(const Access& access,
                                    const types::InstructionType& instruction) const {
  const unsigned op = abi::DataSource::unpack(access.data_src).op & (abi::kOpLoad | abi::kOpStore);
  if (!catalog_.is_exact(access.event)) {
    return false;
  }
  return op != 0 ? (op & instruction.op) != 0
                 : access.addr != 0 && !catalog_.is_timed(access.event);
}

std::optional<Claim> FieldResolver::claim_of_site(const DataObject& object, std::uint64_t position,
                                                  std::uint32_t width,
                                                  const std::optional<Claim>& of_code) {
  return sites_
      .get(std::bit_cast<std::uintptr_t>(object.site), [&] { return site_type(*object.site); })
      .claim_at(position, width, object.size, of_code);
}

std::optional<Claim> FieldResolver::claim_of_variable(const DataObject& object,
                                                      std::uint64_t position, CodeId code) {
  if (object.module == nullptr || object.size == 0) {
    return std::nullopt;
  }
  const std::uint64_t key =
      hash_with(hash_with(hash_with(0, code), object.module->index()), object.place);
  const types::Type* const type = variables_.get(key, [&]() -> const types::Type* {
    types::DebugTypes* const types = object.module->types();
    const auto [module, place] = resolver_.place_of(code);
    const auto user = module == object.module ? module->address_of(place) : std::nullopt;
    if (types == nullptr) {
      return nullptr;
    }
    if (object.kind == ObjectKind::kThreadLocal) {
      return types->variable_at({object.place, true}, user);
    }
    const auto address =
        object.kind == ObjectKind::kKernel ? object.module->address_of(object.place) : object.place;
    return address ? types->variable_at({*address}, user) : nullptr;
  });
  return type != nullptr && (position < type->size || type->is_open_ended)
             ? std::optional(Claim{{type, position}, Evidence::kGlobal})
             : std::nullopt;
}

NameId FieldResolver::offset_alone(const Access& access, const DataObject& object) {
  if (!has_exact_extent(object) || object.size > kLargestObjectWithOffsets) {
    return kNoName;
  }
  const std::uint64_t offset = access.addr - object.start;
  return offsets_.get(offset, [&] {
    return catalog_.attribution().names().hint(fmt::format("offset {:#x}", offset));
  });
}

NameId FieldResolver::name_in_pool(const Access& access, const DataObject& object) {
  const FoundField found = find(access, object);
  // What the site's own type names is the chunk's header.
  if (found.field == nullptr || found.field->records.empty() ||
      found.evidence == Evidence::kAllocation) {
    return object.name;
  }
  const types::Type& held = types::payload_of(*found.field->type);
  return names_in_pools_.get(hash_with(held.shape, static_cast<std::uint64_t>(object.name)), [&] {
    NamePool& names = catalog_.attribution().names();
    return names.name(fmt::format("{} in {}", held.name, names[object.name].text));
  });
}

FoundField FieldResolver::find(const Access& access, const DataObject& object) {
  return find(access, object, resolver_.code_id(resolver_.sampled_place(access)));
}

void FieldResolver::find(Batch batch, std::span<const FoundCode> code, ObjectResolver& objects,
                         std::span<FoundField> out) {
  for (const FoundCode& found : code) {
    if (found.id < codes_.size()) {
      __builtin_prefetch(&codes_[found.id].type);
      __builtin_prefetch(&codes_[found.id].is_read);
    }
  }
  for (std::size_t index = 0; index < batch.size(); ++index) {
    out[index] = find(batch[index], objects.find(batch[index]), code[index].id);
  }
}

FieldResolver::Member FieldResolver::member_of(const Claim& claim, std::uint32_t width,
                                               ByteUse byte_use) {
  // An array of bytes is often a pool, and a wider access is to whatever was put in it.
  if (claim.place.type->innermost().kind == types::TypeKind::kByte && width != 1 &&
      byte_use == ByteUse::kNone) {
    return {};
  }
  const types::Path path(claim.place, width);
  const TypeField* const field = fields_.get(path.key(), [&] { return &catalog_.field(path); });
  return {field, field->name,
          field->step < path.steps().size() ? path.steps()[field->step].offset : 0};
}

FoundField FieldResolver::find(const Access& access, const DataObject& object, CodeId id) {
  Code& code = code_of(id);
  const bool trusts_code = made_the_access(access, code.type);
  const std::uint64_t position = access.addr - object.start;
  const std::uint32_t width = trusts_code ? code.type.width : 0;
  const ByteUse byte_use = trusts_code ? code.type.byte_use : ByteUse::kNone;
  std::optional<Claim> claim = trusts_code ? code.type.claim : std::nullopt;
  const std::optional<Claim> of_object = object.site != nullptr
                                             ? claim_of_site(object, position, width, claim)
                                             : claim_of_variable(object, position, id);
  const bool has_source = claim || of_object;
  if (claim && has_exact_extent(object) && !fits_in(*claim, object, position)) {
    claim.reset();
  }
  if (of_object) {
    claim = claim ? types::reconcile(*of_object, *claim) : of_object;
  }
  if (!has_source && is_buffer(object, byte_use)) {
    claim = Claim{{&types::plain_byte()}};
  }
  if (!claim) {
    return {.name = offset_alone(access, object), .is_disputed = has_source};
  }
  const bool is_of_code_alone = has_source && !of_object;
  if (is_of_code_alone && !code.member) {
    code.member = member_of(*claim, width, byte_use);
  }
  const Member member = is_of_code_alone ? *code.member : member_of(*claim, width, byte_use);
  if (member.field == nullptr) {
    return {.name = offset_alone(access, object)};
  }
  return {member.field,     member.name, access.addr != 0 ? access.addr - member.within : 0,
          claim->evidence,  false,       claim->place,
          claim->is_indexed};
}

}  // namespace memprof::access
