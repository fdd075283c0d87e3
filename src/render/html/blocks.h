#pragma once

#include "markup.h"
#include "memprof/table/page.h"

namespace memprof::render {

// Each is complete without the page's script, except that only the script draws pictures.
void add_block(Markup& out, const table::Table& table);
void add_block(Markup& out, const table::Figure& figure);

}  // namespace memprof::render
