#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "declaration/placement.h"

namespace memprof::types {

// Without its scope and its template or generic arguments.
std::string_view bare_name(const Type& record);

// The declaration of the record, or of a new struct if `new_name` is not empty.
std::string declaration_text(const Type& record, std::string_view new_name,
                             const Placement& placement);
// What the user must see to beyond pasting that.
std::vector<std::string> cautions_for(const Type& record, const Placement& placement);

// "union {...}" as it stands in another record of C or C++. Empty if it cannot be printed.
std::string inline_definition(const Type& record);

}  // namespace memprof::types
