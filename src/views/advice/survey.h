#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "memprof/access/wait.h"
#include "memprof/query/query.h"
#include "memprof/symbols/language.h"

namespace memprof::advice {

// Where an instruction is in the program. Names are empty where they are not known.
struct CodeSite {
  std::string function;
  std::string srcline;  // "world.cc:40"
  symbols::Language language = symbols::Language::kOther;
  // It is in the user's own source, or was inlined there. The names are then of that place.
  bool is_own = false;
};

// The wait of one instruction of one process, for one field of one object.
struct WaitSite {
  access::Access example;  // its earliest waiting tick, without the call chain
  CodeSite code;
  access::DataObject object;  // that the example touched
  std::string object_name;    // as --sort=object has it; empty if there is no address
  access::FoundField field;
  access::WaitSum wait;  // of its waiting ticks alone

  std::uint64_t wait_for(std::initializer_list<access::Cause> causes) const;
};

// What every rule starts from.
struct Survey {
  access::WaitSum all;
  bool is_bound = false;  // no level is known, so each wait is only an upper bound
  bool has_many_threads = false;
  std::vector<WaitSite> sites;  // the largest wait first; a long tail is left out
};

void collect_survey(query::Query& query, std::function<void(Survey)> then);

CodeSite code_site_of(query::KeyReader& reader, const access::Access& access);

}  // namespace memprof::advice
