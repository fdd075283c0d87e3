#pragma once

#include <cstdint>

#include "memprof/access/profile.h"
#include "memprof/table/table.h"
#include "memprof/views/c2c/contention.h"

namespace memprof::c2c {

enum class DocumentForm : std::uint8_t {
  kForPeople,  // a table for each line: its section is the verdict, and its footer the advice
  kForPage,    // the same, less what a page already says about the whole recording
  kNested,     // lines, their offsets and their code, for JSON
  kFlat,       // a row for each offset, for CSV
};

// The document owns its rows.
table::Document make_document(const access::Profile& profile, Contention contention,
                              DocumentForm form);

}  // namespace memprof::c2c
