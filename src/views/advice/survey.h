#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "memprof/access/wait.h"
#include "memprof/query/query.h"
#include "memprof/symbols/language.h"
#include "sampled_addresses.h"

namespace memprof::advice {

// Where an instruction is in the program. Names are empty where they are not known.
struct CodeSite {
  std::string function;
  std::string srcline;  // "world.cc:40"
  symbols::Language language = symbols::Language::kOther;
  // It is in the user's own source, or was inlined there. The names are then of that place.
  bool is_own = false;
  bool is_runtime = false;                  // in libc or the like
  access::NameId symbol = access::kNoName;  // its value of the key `sym`
  std::uint64_t address = 0;                // in its ELF file, or else at run time

  // "at world.cc:40", "in advance".
  std::string place_phrase() const;
};

// The wait of one instruction of one process, for one field of one object.
struct WaitSite {
  access::Access example;  // its earliest tick in its largest object, without the call chain
  CodeSite code;
  access::DataObject object;  // that the example touched
  std::string object_name;    // as --sort=object has it; empty if there is no address
  access::FoundField field;
  access::WaitSum wait;  // of its waiting ticks alone
  SampledAddresses addresses;
  // The lines that bursts saw this instruction fetch, of this object if that can be told.
  std::vector<access::Fetch> fetches;
  access::FetchSummary fetched;
  // Of the instruction's timed loads, those that went beyond the core's own caches.
  double miss_share = 0;

  std::uint64_t wait_for(std::initializer_list<access::Cause> causes) const;
  // The wait that the layout of the data and the order of the accesses decide.
  std::uint64_t miss_ns() const;
  // The same for the sites of one function and one object.
  std::string data_key() const;
  // As against one of many, such as a node or a pool's chunk.
  bool is_in_large_object() const;
  // The bytes of the data that it goes over. Zero if that is not known.
  std::uint64_t working_set() const;

  // The struct that the field is in, or null.
  const types::Type* record() const;
  // The field is in an array within that struct.
  bool indexes_member() const;
  // Its stride, as the source has it before the compiler unrolls the loop.
  std::uint64_t step_in_source() const;
  // It steps through an array of those structs.
  bool scans_records() const;
  // It steps through such structs that were allocated one by one, as those of a new list are.
  bool scans_nodes() const;
  bool scans_structs() const { return scans_records() || scans_nodes(); }
  // It indexes a large array of plain values, and what it finds leads to none of its later indexes.
  bool looks_up_array() const;
  // Its scans lie at different places within their stride, as those of a matrix's columns do.
  bool walks_several_columns() const;
};

// What every rule starts from.
struct Survey {
  access::WaitSum all;
  bool is_bound = false;  // no level is known, so each wait is only an upper bound
  bool has_many_threads = false;
  bool sees_order = false;      // the recording has bursts' lines
  std::vector<WaitSite> sites;  // the largest wait first; a long tail is left out
};

// The sites of the functions `left_out`, as sorted values of the key `sym`, are not among them.
void collect_survey(query::Query& query, std::vector<std::uint64_t> left_out,
                    std::function<void(Survey)> then);

CodeSite code_site_of(query::KeyReader& reader, const access::Access& access);

}  // namespace memprof::advice
