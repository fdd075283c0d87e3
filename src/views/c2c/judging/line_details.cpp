#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <tuple>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "judging/judgement.h"
#include "memprof/symbols/system_source.h"

namespace memprof::c2c {
namespace {

using access::Name;
using access::NameId;

// An object with less of a line's samples comes and goes from run to run.
constexpr std::uint64_t kLeastNamingPercent = 5;

struct NamedLine {
  Name function;
  Name line;
  bool is_system = false;
};

// The user's own lines at a place, innermost first. If it has none, the innermost line.
std::vector<NamedLine> lines_at(const CallPlace& code, NameId hint, const access::NamePool& names) {
  const NameId symbol = code.module->function(code.place);
  const Name& outermost = names[symbol != access::kNoName ? symbol : hint];
  const std::vector<symbols::SourceFrame> frames = code.module->source_frames(code.place);
  const bool is_system =
      std::ranges::all_of(frames, symbols::is_system_source, &symbols::SourceFrame::file);
  std::vector<NamedLine> lines;
  for (const symbols::SourceFrame& frame : frames) {
    if (is_system ? lines.empty() : !symbols::is_system_source(frame.file)) {
      const bool is_inlined =
          frame.line != 0 && !frame.function.empty() && &frame != &frames.back();
      lines.push_back({is_inlined ? Name{frame.function} : outermost,
                       {frame.line != 0 ? access::file_and_line(frame) : ""},
                       is_system});
    }
  }
  return lines.empty() ? std::vector{NamedLine{outermost}} : lines;
}

CodeUse code_at(const SampleContext& context, const access::NamePool& names) {
  if (context.module == nullptr) {
    return {.function = names[context.code_hint]};
  }
  std::vector<NamedLine> lines =
      lines_at({context.module, context.place}, context.code_hint, names);
  if (context.calls.front().module == nullptr) {
    return {.function = lines.front().function, .source_line = lines.front().line};
  }
  for (const CallPlace& call : context.calls) {
    if (call.module != nullptr) {
      std::ranges::move(lines_at(call, access::kNoName, names), std::back_inserter(lines));
    }
  }
  // A function such as std::atomic's operator++, which was not inlined.
  const std::size_t own = lines.front().is_system && !lines[1].line.text.empty() ? 1 : 0;
  lines.resize(own + 2);
  return {lines[own].function, lines[own].line, lines[own + 1].function, lines[own + 1].line};
}

bool is_own_code(const SampleContext& context) {
  const auto address =
      context.module != nullptr ? context.module->address_of(context.place) : std::nullopt;
  return address && context.module->own_frame_at(*address);
}

// The samples of one object at one offset.
struct OffsetUse {
  struct ContextUse {
    std::uint8_t flags = 0;
    std::uint64_t samples = 0;
  };

  SampleAdder adder;
  std::uint32_t width = 0;
  std::set<std::uint32_t> readers;
  std::set<std::uint32_t> writers;
  std::set<std::uint32_t> possible_writers;
  std::map<std::pair<ContextId, std::uint32_t>, ContextUse> by_context;  // and by thread

  void add(const LineSample& sample) {
    adder.add(sample);
    width = std::max<std::uint32_t>(width, sample.width);
    if (sample.has(kReads)) {
      readers.insert(sample.tid);
    }
    if (sample.has(kWrites)) {
      writers.insert(sample.tid);
    }
    if (sample.has(kMayWrite)) {
      possible_writers.insert(sample.tid);
    }
    ContextUse& use = by_context[{sample.context, sample.tid}];
    use.flags |= sample.flags;
    ++use.samples;
  }
};

// The first of those with the most samples.
template <typename Key>
const Key& commonest(const std::map<Key, std::uint64_t>& samples) {
  return std::ranges::max_element(samples, {}, [](const auto& entry) { return entry.second; })
      ->first;
}

void name_data(Offset& offset, const OffsetUse& cell, const ContextTable& contexts,
               const access::NamePool& names) {
  // By text, since ids depend on the workers' race.
  std::map<std::string, std::uint64_t> fields;
  std::map<std::string, std::uint64_t> field_hints;
  std::map<std::pair<access::ObjectKind, std::optional<std::uint64_t>>, std::uint64_t> places;
  // The largest type that is claimed says most. Copies of one type have the same identity.
  std::tuple<bool, std::uint64_t, std::uint64_t, std::uint64_t> best_claim;
  for (const auto& [key, use] : cell.by_context) {
    const SampleContext& context = contexts[key.first];
    if (context.type != nullptr) {
      const std::uint64_t in_type = context.line_in_type + offset.offset;
      const std::tuple claim(!context.is_indexed, context.type->size, context.type->identity,
                             in_type);
      if (offset.place.type == nullptr || claim > best_claim) {
        best_claim = claim;
        offset.place = {context.type, in_type};
        offset.is_indexed = context.is_indexed;
      }
    }
    if (context.field != access::kNoName) {
      const Name& field = names[context.field];
      (field.is_hint ? field_hints : fields)[field.text] += use.samples;
    }
    places[{context.object_kind, context.has_extent
                                     ? std::optional(context.line_in_object + offset.offset)
                                     : std::nullopt}] += use.samples;
  }
  std::tie(offset.object_kind, offset.offset_in_object) = commonest(places);
  offset.field = !fields.empty()        ? Name{commonest(fields)}
                 : !field_hints.empty() ? Name{commonest(field_hints), true}
                                        : Name{};
}

std::vector<CodeUse> list_code(const OffsetUse& cell, const ContextTable& contexts,
                               const access::NamePool& names, CodeKeys keys) {
  using Text = std::string;
  std::map<std::tuple<Text, Text, bool, Text, Text, std::uint32_t, std::uint32_t, Text, Text>,
           CodeUse>
      by_name;
  for (const auto& [key, context_use] : cell.by_context) {
    const SampleContext& context = contexts[key.first];
    CodeUse code = code_at(context, names);
    code.is_own = is_own_code(context);
    code.pid = keys.pid ? context.pid : 0;
    code.tid = keys.tid ? key.second : 0;
    if (keys.instruction && context.module != nullptr) {
      code.instruction = names[context.module->instruction(context.place)];
    }
    if (keys.binary && context.module != nullptr) {
      code.binary = {context.module->name()};
    }
    CodeUse& use = by_name
                       .try_emplace({code.function.text, code.source_line.text,
                                     code.function.is_hint, code.caller.text, code.caller_line.text,
                                     code.pid, code.tid, code.instruction.text, code.binary.text},
                                    code)
                       .first->second;
    use.reads |= (context_use.flags & kReads) != 0;
    use.writes |= (context_use.flags & kWrites) != 0;
    use.samples += context_use.samples;
  }
  std::vector<CodeUse> uses;
  uses.reserve(by_name.size());
  for (auto& [name, use] : by_name) {
    uses.push_back(std::move(use));
  }
  std::ranges::stable_sort(uses, std::greater(), &CodeUse::samples);
  return uses;
}

decode::Update update_at(const SampleContext& context) {
  const symbols::ElfFile* const image =
      context.module != nullptr ? context.module->image() : nullptr;
  const auto address = image != nullptr ? context.module->address_of(context.place) : std::nullopt;
  const auto set =
      address ? decode::instruction_set_of(image->is_64_bit(), image->machine()) : std::nullopt;
  return set ? decode::update_of(*set, image->read(*address, decode::kMaxInstructionBytes))
             : decode::Update::kNotAtomic;
}

decode::Update busiest_update(const OffsetUse& cell, const ContextTable& contexts) {
  std::map<ContextId, std::uint64_t> writes;
  for (const auto& [key, use] : cell.by_context) {
    if ((use.flags & kWrites) != 0) {
      writes[key.first] += use.samples;
    }
  }
  std::map<decode::Update, std::uint64_t> updates;
  for (const auto& [context, samples] : writes) {
    updates[update_at(contexts[context])] += samples;
  }
  updates[decode::Update::kNotAtomic] = 0;
  return commonest(updates);
}

// Code such as a mutex's is in C whatever calls it, so there the allocating code speaks for it.
symbols::Language language_at(const SampleContext& context) {
  access::Module* module = context.module;
  std::optional<std::uint64_t> address;
  if (module != nullptr && !symbols::is_runtime_library(module->name())) {
    address = module->address_of(context.place);
  } else if (context.site != nullptr && context.site->own_call < context.site->calls.size()) {
    const access::Call& call = context.site->calls[context.site->own_call];
    module = call.module;
    address = call.return_address - 1;
  }
  return module != nullptr && address ? module->language_at(*address) : symbols::Language::kOther;
}

using OffsetUses = std::map<std::pair<std::uint32_t, NameId>, OffsetUse>;  // and by object

// Only evidence from the episodes lists an offset. Other samples add to those that are listed.
OffsetUses find_uses(LineSamples evidence, LineSamples time_only, LineSamples all,
                     const ContextTable& contexts) {
  OffsetUses cells;
  const auto key_of = [&](const LineSample& sample) {
    return OffsetUses::key_type(sample.offset, contexts[sample.context].object);
  };
  for (const LineSample& sample : evidence) {
    cells[key_of(sample)].add(sample);
  }
  for (const LineSample& sample : time_only) {
    if (const auto cell = cells.find(key_of(sample)); cell != cells.end()) {
      cell->second.adder.add(sample);
    }
  }
  for (const LineSample& sample : all) {
    if (const auto cell = cells.find(key_of(sample)); cell != cells.end()) {
      cell->second.adder.sums.amount += sample.amount;
    }
  }
  return cells;
}

std::vector<std::uint32_t> cpus_of(LineSamples samples) {
  std::set<std::uint32_t> cpus;
  for (const LineSample& sample : samples) {
    cpus.insert(sample.cpu);
  }
  cpus.erase(kNoCpu);
  return {cpus.begin(), cpus.end()};
}

// Also fills in the line's address, processes and language.
void list_offsets(SharedLine& line, const OffsetUses& cells, const ContextTable& contexts,
                  const access::NamePool& names, CodeKeys keys) {
  std::set<std::pair<std::uint32_t, std::uint64_t>> addresses;
  std::map<symbols::Language, std::uint64_t> languages;
  for (const auto& [key, cell] : cells) {
    Offset& offset = line.offsets.emplace_back();
    offset.offset = key.first;
    offset.width = cell.width;
    offset.object = names[key.second];
    offset.role = cell.writers.empty() ? OffsetRole::kReadOnly : OffsetRole::kInTurns;
    offset.readers.assign(cell.readers.begin(), cell.readers.end());
    offset.writers.assign(cell.writers.begin(), cell.writers.end());
    offset.may_have_more_writers = !std::ranges::includes(cell.writers, cell.possible_writers);
    offset.code = list_code(cell, contexts, names, keys);
    offset.update = busiest_update(cell, contexts);
    offset.sums = cell.adder.sums;
    name_data(offset, cell, contexts, names);
    for (const auto& [user, use] : cell.by_context) {
      const SampleContext& context = contexts[user.first];
      addresses.emplace(context.pid, index_of(line.id) + context.to_address);
      languages[language_at(context)] += use.samples;
    }
  }
  languages[symbols::Language::kOther] = 0;
  line.language = commonest(languages);
  std::ranges::sort(line.offsets, {}, [](const Offset& offset) {
    return std::tie(offset.offset, offset.object.is_hint, offset.object.text);
  });
  line.address = addresses.begin()->second;
  for (const auto& [pid, address] : addresses) {
    if (pid != abi::kAbsent && (line.pids.empty() || line.pids.back() != pid)) {
      line.pids.push_back(pid);
    }
  }
}

Name name_of(const SharedLine& line) {
  std::map<std::pair<bool, std::string_view>, std::uint64_t> samples;  // names before hints
  for (const Offset& offset : line.offsets) {
    samples[{offset.object.is_hint, offset.object.text}] += offset.sums.samples;
  }
  const auto most = samples.at(commonest(samples));
  std::vector<std::string_view> parts;
  bool is_hint = true;
  for (const auto& [name, count] : samples) {
    const bool is_large = count == most || count * 100 >= kLeastNamingPercent * line.sums.samples;
    if (is_large && !name.second.empty() && (is_hint || !name.first)) {
      parts.push_back(name.second);
      is_hint = name.first;
    }
  }
  return {fmt::to_string(fmt::join(parts, " + ")), is_hint && !parts.empty()};
}

std::set<std::uint32_t> offsets_of_locks(const SharedLine& line) {
  std::set<std::uint32_t> offsets;
  for (const Offset& offset : line.offsets) {
    if (is_used_by_thread_library(offset)) {
      offsets.insert(offset.offset);
    }
  }
  return offsets;
}

}  // namespace

bool is_used_by_thread_library(const Offset& offset) {
  return std::ranges::any_of(offset.code, [](const CodeUse& use) {
    return (use.function.text + use.source_line.text).find("pthread_") != std::string::npos;
  });
}

SharedLine describe_line(const GatheredLine& gathered, const Screening& screening,
                         const SampleSums& sums, const RunSummary& summary,
                         const ContextTable& contexts, const access::NamePool& names,
                         CodeKeys keys) {
  const std::span<LineSample> evidence = keep_during(gathered.evidence(), screening.episodes.whole);
  const LineSamples time_only = keep_during(gathered.time_only(), screening.episodes.whole);
  SharedLine line{.id = gathered.id,
                  .cpus = cpus_of(evidence),
                  .doubt = screening.doubt,
                  .handovers = screening.handovers,
                  .episodes = screening.episodes.whole,
                  .sums = sums};
  list_offsets(line, find_uses(evidence, time_only, gathered.all, contexts), contexts, names, keys);
  line.name = name_of(line);

  const Judgement judgement = judge_line(keep_during(evidence, screening.episodes.cores),
                                         summary.activity, screening.rule, offsets_of_locks(line));
  if (line.doubt == Doubt::kNone) {
    line.verdict = judgement.verdict;
    line.doubt = line.verdict == Sharing::kUnknown ? Doubt::kFewSamples : Doubt::kNone;
  }
  for (Offset& offset : line.offsets) {
    const auto use = std::ranges::find(judgement.uses, offset.offset, &ByteUse::offset);
    if (use != judgement.uses.end()) {
      offset.role = use->role;
      offset.is_bystander = use->is_bystander && line.verdict != Sharing::kUnknown;
    }
  }
  advise(line, judgement, summary.totals.line_size);
  return line;
}

}  // namespace memprof::c2c
