#pragma once

#include <string_view>

#include "content.h"
#include "memprof/table/table.h"
#include "scene.h"

// What the browser says of itself.
namespace memprof::browser {

table::Document help_document(bool is_live);
// The few keys that matter most in a scene, for the last line.
std::string_view key_hints(const Scene& scene, bool is_live);
// A row's names in full, and the choices that led to it.
table::Document whole_names_document(const Scene& scene, const RowFacts& row);

}  // namespace memprof::browser
