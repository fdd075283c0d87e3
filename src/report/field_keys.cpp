#include "field_keys.h"

#include <algorithm>

namespace memprof::report {

using access::FoundField;

void field_names(KeyReader& reader, access::Batch batch, Values out) {
  std::ranges::transform(reader.fields().find(batch), out.begin(), &FoundField::name);
}

void type_names(KeyReader& reader, access::Batch batch, Values out) {
  std::ranges::transform(reader.fields().find(batch), out.begin(), [](const FoundField& found) {
    return found.field != nullptr ? found.field->type_name : access::kNoName;
  });
}

void type_offsets(KeyReader& reader, access::Batch batch, Values out) {
  std::ranges::transform(reader.fields().find(batch), out.begin(), [](const FoundField& found) {
    return found.field != nullptr ? found.field->typeoff : found.name;
  });
}

}  // namespace memprof::report
