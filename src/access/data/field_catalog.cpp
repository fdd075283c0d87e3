#include "memprof/access/field_catalog.h"

#include <algorithm>

#include <fmt/format.h>

#include "memprof/types/debug_types.h"
#include "memprof/types/path.h"

namespace memprof::access {
namespace {

std::uint32_t width_within_element(const types::Path& path) {
  std::uint64_t width = std::max(path.width(), 1U);
  const auto steps = path.steps();
  for (std::size_t index = 1; index < steps.size(); ++index) {
    if (steps[index - 1].type->kind == types::TypeKind::kArray) {
      width = std::min(width, steps[index].type->size - steps[index].offset);
    }
  }
  return static_cast<std::uint32_t>(width);
}

}  // namespace

types::SiteType site_type(const Site& site) {
  if (site.pool == Site::Pool::kOfLibrary) {
    return {};
  }
  std::vector<types::AllocatingCall> calls;
  calls.reserve(site.calls.size());
  for (const Call& call : site.calls) {
    calls.push_back({call.module != nullptr ? call.module->types() : nullptr, call.return_address});
  }
  return types::site_type(calls);
}

FieldCatalog::FieldCatalog(Attribution& attribution, const Profile& profile)
    : attribution_(attribution) {
  for (const EventTraits& event : profile.events()) {
    is_exact_.push_back(event.has_exact_ip);
    is_timed_.push_back(event.is_clock || event.in_bursts);
  }
}

const TypeField& FieldCatalog::field(const types::Path& path) {
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] = fields_.try_emplace(path.key());
  if (is_new) {
    entry->second = describe(path);
  }
  return entry->second;
}

TypeField FieldCatalog::describe(const types::Path& path) const {
  const types::FieldName name = types::name_of(path);
  const auto steps = path.steps();
  const types::Type& type = *steps[name.type_step].type;
  const std::uint64_t offset = path.folded_offset(name.type_step);
  const std::string place = fmt::format("{}+{:#x}", type.name, offset);
  NamePool& names = attribution_.names();
  TypeField field{.type_name = names.name(type.name),
                  .is_member = !name.member.empty(),
                  .is_in_hole = path.end() == types::Path::End::kHole,
                  .type = &type,
                  .offset = offset - path.folded_offset(name.field_step),
                  .size = steps[name.field_step].type->size,
                  .step = name.field_step,
                  .width = width_within_element(path)};
  if (field.is_member) {
    field.name = names.name(name.owner + "::" + name.member);
    field.typeoff = names.name(fmt::format("{} ({})", place, name.member));
  } else {
    field.name = names.hint(field.is_in_hole ? place : "(" + type.name + ")");
    field.typeoff = names.name(place);
  }
  if (field.is_member && path.end() == types::Path::End::kSeveral &&
      path.last().type->kind == types::TypeKind::kStruct && field.step + 1 == steps.size()) {
    // Bit-fields share the bytes that were accessed, and not the struct that they are in.
    field.offset = offset;
    field.size = field.width;
    field.step = steps.size();
  }
  for (std::size_t step = 0; step < steps.size(); ++step) {
    if (steps[step].type->is_record()) {
      field.records.push_back({steps[step].type, path.folded_offset(step)});
    }
  }
  return field;
}

}  // namespace memprof::access
