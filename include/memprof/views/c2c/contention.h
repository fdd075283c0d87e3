#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/access/wait.h"
#include "memprof/decode/update.h"
#include "memprof/query/query.h"
#include "memprof/query/ranking.h"
#include "memprof/timeline/overlay.h"
#include "memprof/views/c2c/remedy.h"

// The cache lines that threads contend for, as plain data. docs/internals/c2c.md has the method.
namespace memprof::c2c {

// One line of memory, through whichever process and address it is reached: its place in an address
// space or in a shared file, plus a 64-bit hash of which that is.
enum class LineId : std::uint64_t {};

// The verdict on a line.
enum class Sharing : std::uint8_t { kFalse, kTrue, kMixed, kUnknown };

// "false", "true", "mixed" or "unknown".
std::string_view sharing_name(Sharing verdict);

// Why a verdict is kUnknown.
enum class Doubt : std::uint8_t {
  kNone,
  kFewSamples,
  kNoStores,  // the recording leaves them out
  kNoTimes,
  kOneCpu,            // the threads took turns on it
  kConditionalStore,  // it follows the sampled loads, and a timer cannot tell whether it ran
  kNoWriter,          // this and the next only under Options::show_all
  kInTurns,
};

// Loads that another core's cache served: with a line that it had modified (HITM), or on Arm with
// any line (peer). Remote is another node, or on AMD another core complex.
struct SnoopCounts {
  std::uint64_t local_hitm = 0;
  std::uint64_t remote_hitm = 0;
  std::uint64_t local_peer = 0;
  std::uint64_t remote_peer = 0;

  void add(const SnoopCounts& other);
  std::uint64_t hitm() const { return local_hitm + remote_hitm; }
  std::uint64_t peer() const { return local_peer + remote_peer; }
};

struct SampleSums {
  std::uint64_t samples = 0;
  std::uint64_t bursts = 0;  // samples that share a thread and a time count once
  std::uint64_t weight = 0;
  std::uint64_t scaled_weight = 0;  // each latency times its period
  // For the probe backend, of its ticks only. This and `amount` include those with a borrowed
  // address, which nothing else counts.
  std::uint64_t period = 0;
  std::uint64_t amount = 0;  // see Contention::measure
  SnoopCounts snoops;
  SnoopCounts snoop_events;  // each of those counting for its period

  void add(const SampleSums& other);
};

// What tells the code at an offset apart, beside its function and source line.
struct CodeKeys {
  bool pid = false;
  bool tid = false;
  bool instruction = false;
  bool binary = false;

  bool any() const { return pid || tid || instruction || binary; }
};

// What one function's source line does to one offset.
struct CodeUse {
  access::Name function;
  access::Name source_line;
  // Where that function was called from, if the recording has stacks.
  access::Name caller;
  access::Name caller_line;
  // These are set only for CodeKeys.
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  access::Name instruction;
  access::Name binary;
  bool is_own = false;  // the source line is the user's
  bool reads = false;
  bool writes = false;
  std::uint64_t samples = 0;
};

// How the threads use the bytes at an offset.
enum class OffsetRole : std::uint8_t {
  kShared,    // one writes them while another uses them
  kPrivate,   // one thread at a time has them to itself
  kReadOnly,  // hardly a write was seen
  kInTurns,   // several write them, and were not seen to do so at once
};

// A name that is not known has empty text.
struct Offset {
  std::uint32_t offset = 0;
  std::uint32_t width = 0;  // of the widest access, or zero if no instruction could be read
  access::Name object;
  access::ObjectKind object_kind = access::ObjectKind::kUnknown;
  std::optional<std::uint64_t> offset_in_object;
  access::Name field;
  types::TypeOffset place;  // its type is null if it is not known
  bool is_indexed = false;  // see types::Claim
  // Its index, if it is the elements of an array that contend here.
  std::optional<std::uint64_t> element;
  decode::Update update = decode::Update::kNotAtomic;  // of its busiest atomic instruction
  OffsetRole role = OffsetRole::kReadOnly;
  bool is_bystander = false;           // it would gain from a line of its own
  std::vector<std::uint32_t> readers;  // thread ids, ascending
  std::vector<std::uint32_t> writers;
  bool may_have_more_writers = false;  // see Doubt::kConditionalStore
  std::vector<CodeUse> code;           // most samples first
  SampleSums sums;

  bool is_variable() const {
    using enum access::ObjectKind;
    return object_kind == kGlobal || object_kind == kKernel || object_kind == kThreadLocal;
  }
};

struct SharedLine {
  LineId id{};
  std::uint64_t address = 0;  // in the first of `pids`
  std::vector<std::uint32_t> pids;
  std::vector<std::uint32_t> cpus;
  Sharing verdict = Sharing::kUnknown;
  Doubt doubt = Doubt::kNone;
  // The objects on it, joined by " + ". It holds no address, so it is the same from run to run,
  // and lines of one object have the same. A hint if none of them has a name.
  access::Name name;
  std::vector<Offset> offsets;                             // ascending
  symbols::Language language = symbols::Language::kOther;  // of the user's code that uses it
  std::string advice;
  std::vector<Remedy> remedies;  // at most one that pads, and one that does not
  // How often it passed between threads that ran at once, to or from a writer.
  std::uint64_t handovers = 0;
  // When it was contended, ascending. All else here counts only the samples of these times, but
  // for the amounts, which are of the whole run as in a report.
  std::vector<timeline::Range> episodes;
  SampleSums sums;
};

// What makes one line worse than another. The amount settles ties.
enum class RankBy : std::uint8_t { kAmount, kHitm, kLocalHitm, kRemoteHitm, kPeer };

struct Options {
  query::RowLimits limits;
  RankBy ranking = RankBy::kAmount;
  // Of the lines with too little evidence. Scattered accesses can leave millions.
  std::uint64_t most_doubtful_lines = 1000;
  // If the packed samples take more, the lines are judged in parts, with a pass for each.
  std::uint64_t most_sample_bytes = 160'000'000;
  bool pair_lines = false;  // judge aligned pairs of lines as one
  bool show_all = false;    // also the lines that threads share without contending
  CodeKeys code_keys;
};

// The sum that JSON's `share` is taken from. It also ranks lines whose amounts are equal.
enum class ShareOf : std::uint8_t { kSamples, kWeight, kPeriod, kScaledWeight };

// Lines that threads share and that are not among Contention::lines.
struct LineCount {
  std::uint64_t lines = 0;
  SampleSums sums;

  void add(const LineCount& other) {
    lines += other.lines;
    sums.add(other.sums);
  }
};

struct Contention {
  std::vector<SharedLine> lines;  // worst first, and those with too little evidence last
  std::uint32_t line_size = 0;    // doubled under Options::pair_lines
  CodeKeys code_keys;
  // If set, no list of lines, however short, clears the program. A sentence with cause and remedy.
  std::optional<std::string> cannot_judge;

  access::Measure measure = access::Measure::kLatency;
  std::uint64_t cpu_ns = 0;  // of the ticks that passed the filter
  ShareOf share_of = ShareOf::kSamples;
  bool has_hitm = false;  // the hardware reports it
  bool has_peer = false;
  SampleSums all;                  // of the samples that passed the filter; bursts are not counted
  std::uint64_t with_address = 0;  // and a thread
  std::uint64_t reads = 0;
  std::uint64_t writes = 0;
  std::uint64_t unplaced_writes = 0;  // whose address a timer could not tell
  std::uint64_t threads = 0;
  std::uint64_t filtered = 0;
  access::SampleCounts counts;

  LineCount beyond_limit;
  LineCount without_writer;
  LineCount in_turns;

  bool has_wait() const { return measure != access::Measure::kLatency; }
  // The sum that `share_of` names.
  std::uint64_t shared_sum(const SampleSums& sums) const;
  // From 0 to 1: the wait's share of CPU time, or else the share of latency, or else of events.
  double cost_share(const SampleSums& sums) const;
};

// Adds the search's passes to the query, and `then` gets the result during Query::run(). The result
// is the same for any number of workers. Throws Error.
void find_contention(query::Query& query, const Options& options,
                     std::function<void(Contention)> then);

// Sentences with cause and remedy, if many of several threads' writes have no address.
std::optional<std::string> hidden_writes_warning(const Contention& contention);

// Gives an index into Contention::lines, if the access is on that line during one of its episodes.
// Its address may be borrowed.
using LineLookup = std::function<std::optional<std::size_t>(const access::Access& access)>;

// Each worker needs its own. Both arguments must outlive it.
LineLookup make_line_lookup(query::Analysis& analysis, const Contention& contention);

}  // namespace memprof::c2c
