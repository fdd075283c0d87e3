#pragma once

#include "memprof/table/table.h"

// A view makes one complete table, with the columns for people beside those for programs.
// Presenting is the step between it and a renderer. It keeps one audience's columns. For people it
// also adds the dividers, and moves the row's key to the end, where a long name disturbs nothing.
namespace memprof::table {

Column key_column(Column column);
Column only_for(Audience audience, Column column);

Table present(Table table, Audience audience);
Document present(Document document, Audience audience);

}  // namespace memprof::table
