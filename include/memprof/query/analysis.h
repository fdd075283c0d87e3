#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "memprof/access/attribution.h"
#include "memprof/access/field_resolver.h"
#include "memprof/access/object_catalog.h"
#include "memprof/access/page_index.h"
#include "memprof/access/profile.h"
#include "memprof/access/resolver.h"
#include "memprof/base/memo.h"
#include "memprof/query/histogram.h"

namespace memprof::query {

// What must be read before the samples can be. Work that needs nothing takes a single pass.
enum class Needs : std::uint8_t { kNothing, kHistory };

// What all workers share while they go over one profile.
class Analysis {
 public:
  Analysis(access::Profile& profile, access::SymbolSearch search, unsigned workers);

  // Call it before making a KeyReader.
  void prepare(Needs needs);

  access::Profile& profile() const { return profile_; }
  unsigned workers() const { return workers_; }
  access::NamePool& names() { return names_; }
  // What is wrong with the file, and which binaries gave no names. Call it after the last pass.
  std::vector<std::string> warnings() const;
  // Only those about names: one line for all the binaries that lack them for the same reason.
  std::vector<std::string> name_warnings() const;
  // Of those, the ones about debug info that is there and cannot be read.
  std::vector<std::string> debug_info_warnings() const;
  // Those of ObjectCatalog, if any key has named data.
  std::vector<std::string> partly_followed_sites();
  // By an object's name or site, once the pass that met it has ended.
  std::optional<access::ObjectCounts> object_counts(access::NameId name) const {
    return objects_ ? objects_->counts_of(name) : std::nullopt;
  }

 private:
  friend class KeyReader;

  access::Profile& profile_;
  access::SymbolSearch search_;
  unsigned workers_;
  access::NamePool names_;
  std::optional<access::Attribution> attribution_;
  std::optional<access::ObjectCatalog> objects_;
  std::optional<access::FieldCatalog> fields_;
  std::optional<access::PageIndex> pages_;
};

// The parts of a data_src word, as names.
struct SourceNames {
  access::NameId mem = access::kNoName;
  access::NameId op = access::kNoName;
  access::NameId snoop = access::kNoName;
  access::NameId tlb = access::kNoName;
  access::NameId locked = access::kNoName;
  access::NameId blocked = access::kNoName;
  access::NameId region = access::kNoName;
  access::Level level = access::Level::kUnknown;
};

struct SortKey;

inline constexpr std::string_view kNotWaiting = "(not waiting)";

// One worker's means of turning samples into the values of keys.
class KeyReader {
 public:
  explicit KeyReader(Analysis& analysis);
  KeyReader(const KeyReader&) = delete;

  // Until the next call, what is worked out for this batch is kept, so that the collectors of a
  // pass pay for each key once.
  void share(access::Batch batch) {
    shared_ = batch;
    ++shared_number_;
  }
  // These are valid until they are asked for again.
  std::span<const std::uint64_t> values(const SortKey& key, access::Batch batch);
  std::span<const SourceNames* const> sources_of(access::Batch batch);
  std::span<const access::FoundCode> code_of(access::Batch batch);
  std::span<const access::FoundField> fields_of(access::Batch batch);
  // The samples whose value of `key` is among the sorted `wanted`. They are copied into `room`.
  access::Batch choose(access::Batch batch, const SortKey& key,
                       std::span<const std::uint64_t> wanted, std::vector<access::Access>& room);
  // As values(), but a tick that did not wait, and so has no level or the like, gets kNotWaiting.
  std::span<const std::uint64_t> values_or_not_waiting(const SortKey& key, access::Batch batch);

  const SourceNames& source(std::uint64_t data_src) {
    return *sources_.get(data_src, [&] { return &name_source(data_src); });
  }
  access::NamePool& names() const { return analysis_.names_; }
  const access::AccessPatterns& patterns() const { return analysis_.profile_.patterns(); }
  const perfdata::Features& features() const { return analysis_.profile_.recording().features(); }

  // A timer that could not tell what ran last has the address of the instruction that runs next.
  bool is_just_before_ip(const access::Access& access) const {
    const access::EventTraits& event = analysis_.profile_.events()[access.event];
    return abi::DataSource::unpack(access.data_src).op == 0 && event.is_tick;
  }
  access::NameId just_before(access::NameId instruction);

  // These are there under Needs::kHistory.
  access::Resolver& resolver() { return *resolver_; }
  access::ObjectResolver& objects() { return *objects_; }
  access::FieldResolver& fields() { return *fields_; }
  const access::PageIndex& pages() const { return *analysis_.pages_; }

 private:
  template <typename Value>
  struct Kept {
    std::uint64_t shared_number = 0;  // zero if they are of a batch that is not shared
    std::array<Value, access::kBatchSize> values;
  };

  struct KeptColumn : Kept<std::uint64_t> {
    const SortKey* key = nullptr;
  };

  // Calls `fill(values)` unless they are this batch's already.
  template <typename Value, typename Fill>
  std::span<const Value> kept(Kept<Value>& column, access::Batch batch, Fill fill);
  const SourceNames& name_source(std::uint64_t data_src);

  Analysis& analysis_;
  std::deque<SourceNames> source_names_;
  // There are few, and with much room no two of them are likely to want one slot.
  Memo<const SourceNames*> sources_{10};
  Memo<access::NameId> names_just_before_;
  std::optional<access::Resolver> resolver_;
  std::optional<access::ObjectResolver> objects_;
  std::optional<access::FieldResolver> fields_;
  access::Batch shared_;
  std::uint64_t shared_number_ = 1;
  std::deque<KeptColumn> columns_;
  Kept<const SourceNames*> found_sources_;
  Kept<access::FoundCode> found_code_;
  Kept<access::FoundField> found_fields_;
  access::NameId not_waiting_;
  std::array<std::uint64_t, access::kBatchSize> renamed_;
};

}  // namespace memprof::query
