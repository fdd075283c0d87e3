#include "presenting/line_tables.h"

#include <algorithm>
#include <array>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace memprof::c2c {
namespace {

using table::Cell;
using table::Field;
using Fields = std::vector<Field>;

Cell word_cell(std::string_view word) { return word.empty() ? Cell() : std::string(word); }

Cell doubt_cell(Doubt doubt) {
  constexpr auto kWords =
      std::to_array<std::string_view>({"", "few_samples", "no_stores", "no_times", "one_cpu",
                                       "conditional_store", "no_writer", "in_turns"});
  return word_cell(kWords.at(static_cast<std::size_t>(doubt)));
}

Cell role_cell(const SharedLine& line, const Offset& offset) {
  constexpr auto kWords =
      std::to_array<std::string_view>({"shared", "private", "read_only", "in_turns"});
  return word_cell(
      line.verdict == Sharing::kUnknown ? "" : kWords.at(static_cast<std::size_t>(offset.role)));
}

void append(Fields& fields, Fields more) { std::ranges::move(more, std::back_inserter(fields)); }

Cell wait_cell(const SampleSums& sums, const Contention& contention) {
  return contention.has_wait() ? Cell(sums.amount) : Cell();
}

table::Share share_of(const SampleSums& sums, const Contention& contention) {
  const std::uint64_t whole = std::max<std::uint64_t>(contention.shared_sum(contention.all), 1);
  return {static_cast<double>(contention.shared_sum(sums)) / static_cast<double>(whole)};
}

Fields sum_fields(const SampleSums& sums, const Contention& contention) {
  Fields fields{{"samples", sums.samples},
                {"bursts", sums.bursts},
                {"weight", sums.weight},
                {"period", sums.period},
                {"share", share_of(sums, contention)}};
  append(fields, snoop_fields(sums.snoops, contention));
  return fields;
}

Fields line_fields(const SharedLine& line, const Contention& contention) {
  Fields fields{{"address", table::Hex{line.address}},
                {"verdict", std::string(sharing_name(line.verdict))},
                {"doubt", doubt_cell(line.doubt)},
                {"object", name_cell(line.name)},
                {"advice", line.advice},
                {"pids", line.pids},
                {"cpus", line.cpus},
                {"handovers", line.handovers},
                {"wait_ns", wait_cell(line.sums, contention)}};
  append(fields, sum_fields(line.sums, contention));
  return fields;
}

Fields offset_fields(const SharedLine& line, const Offset& offset, const Contention& contention,
                     Fields more = {}) {
  Fields fields{
      {"offset", std::uint64_t{offset.offset}},
      {"width", offset.width == 0 ? Cell() : std::uint64_t{offset.width}},
      {"object", name_cell(offset.object)},
      {"object_offset", offset.offset_in_object ? Cell(*offset.offset_in_object) : Cell()},
      {"field", name_cell(offset.field)},
      {"role", role_cell(line, offset)},
      {"separate", offset.is_bystander},
      {"readers", offset.readers},
      {"writers", offset.writers}};
  append(fields, sum_fields(offset.sums, contention));
  append(fields, std::move(more));
  fields.push_back({"wait_ns", wait_cell(offset.sums, contention)});
  fields.push_back({"element", offset.element ? Cell(*offset.element) : Cell()});
  return fields;
}

Fields code_fields(const CodeUse& use, CodeKeys keys) {
  Fields fields{{"sym", name_cell(use.function)},
                {"srcline", name_cell(use.source_line)},
                {"reads", use.reads},
                {"writes", use.writes},
                {"samples", use.samples},
                {"caller", name_cell(use.caller)},
                {"caller_srcline", name_cell(use.caller_line)}};
  const auto add_if = [&](bool is_wanted, const char* key, Cell value) {
    if (is_wanted) {
      fields.push_back({key, std::move(value)});
    }
  };
  add_if(keys.pid, "pid", std::uint64_t{use.pid});
  add_if(keys.tid, "tid", std::uint64_t{use.tid});
  add_if(keys.binary, "dso", name_cell(use.binary));
  add_if(keys.instruction, "iaddr", name_cell(use.instruction));
  return fields;
}

// The source lines that do it, or their functions where those are not known.
Cell places_that(const Offset& offset, bool CodeUse::* does, CodeKeys keys) {
  std::vector<std::string> places;
  std::set<std::string> seen;
  for (const CodeUse& use : offset.code) {
    std::string place = use.source_line.text.empty() ? use.function.text : use.source_line.text;
    place += keys.pid ? fmt::format(" pid {}", use.pid) : "";
    place += keys.tid ? fmt::format(" tid {}", use.tid) : "";
    place += keys.binary ? " in " + use.binary.text : "";
    place += keys.instruction ? " at " + use.instruction.text : "";
    if (use.*does && seen.insert(place).second) {
      places.push_back(place);
    }
  }
  return word_cell(fmt::to_string(fmt::join(places, "; ")));
}

Fields flat_fields(std::uint64_t rank, const SharedLine& line, const Offset& offset,
                   const Contention& contention) {
  Fields fields{{"rank", rank},
                {"address", table::Hex{line.address}},
                {"verdict", std::string(sharing_name(line.verdict))}};
  append(fields,
         offset_fields(line, offset, contention,
                       {{"read_at", places_that(offset, &CodeUse::reads, contention.code_keys)},
                        {"written_at", places_that(offset, &CodeUse::writes, contention.code_keys)},
                        {"advice", line.advice}}));
  fields.push_back({"line_wait_ns", wait_cell(line.sums, contention)});
  return fields;
}

std::vector<table::Column> columns_of(const Fields& fields,
                                      std::initializer_list<std::string_view> keys) {
  std::vector<table::Column> columns;
  for (const Field& field : fields) {
    columns.push_back({.key = field.key, .is_key = std::ranges::count(keys, field.key) != 0});
  }
  return columns;
}

table::Row row_of(Fields fields) {
  table::Row row;
  for (Field& field : fields) {
    row.cells.push_back(std::move(field.value));
  }
  return row;
}

}  // namespace

table::Cell name_cell(const access::Name& name) {
  return name.is_hint && !name.text.empty() ? Cell(table::Unnamed{name.text})
                                            : word_cell(name.text);
}

Fields snoop_fields(const SnoopCounts& snoops, const Contention& contention) {
  const auto hitm = [&](std::uint64_t count) { return contention.has_hitm ? Cell(count) : Cell(); };
  const auto peer = [&](std::uint64_t count) { return contention.has_peer ? Cell(count) : Cell(); };
  return {{"hitm", hitm(snoops.hitm())},
          {"local_hitm", hitm(snoops.local_hitm)},
          {"remote_hitm", hitm(snoops.remote_hitm)},
          {"peer", peer(snoops.peer())},
          {"local_peer", peer(snoops.local_peer)},
          {"remote_peer", peer(snoops.remote_peer)}};
}

std::vector<table::Table> nested_tables(const std::shared_ptr<const Contention>& contention) {
  const table::Table blank{
      .key = "offsets",
      .columns = columns_of(offset_fields({}, {}, *contention), {"offset", "object"}),
      .child_key = "code",
      .child_columns =
          columns_of(code_fields({}, contention->code_keys),
                     {"sym", "srcline", "caller", "caller_srcline", "pid", "tid", "dso", "iaddr"})};
  std::vector<table::Table> tables;
  for (const SharedLine& line : contention->lines) {
    table::Table& table = tables.emplace_back(blank);
    table.fields = line_fields(line, *contention);
    table.row_count = line.offsets.size();
    table.row_at = [contention, &line](std::size_t index) {
      table::Row row = row_of(offset_fields(line, line.offsets[index], *contention));
      for (const CodeUse& use : line.offsets[index].code) {
        row.children.push_back(row_of(code_fields(use, contention->code_keys)));
      }
      return row;
    };
  }
  return tables;
}

table::Table flat_table(std::shared_ptr<const Contention> contention) {
  std::vector<std::pair<std::size_t, const Offset*>> places;
  for (std::size_t rank = 0; rank < contention->lines.size(); ++rank) {
    for (const Offset& offset : contention->lines[rank].offsets) {
      places.emplace_back(rank, &offset);
    }
  }
  table::Table table{
      .columns = columns_of(flat_fields(0, {}, {}, *contention), {"rank", "offset", "object"}),
      .row_count = places.size()};
  table.row_at = [contention = std::move(contention),
                  places = std::move(places)](std::size_t index) {
    const auto [rank, offset] = places[index];
    return row_of(flat_fields(rank + 1, contention->lines[rank], *offset, *contention));
  };
  return table;
}

}  // namespace memprof::c2c
