#include "memprof/query/analysis.h"

#include <map>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "memprof/abi/data_source.h"
#include "memprof/base/text.h"
#include "memprof/query/sort_key.h"

namespace memprof::query {
namespace {

constexpr std::size_t kPathsNamed = 3;

std::string some_paths(std::span<const std::string> paths, std::size_t most) {
  const auto named = paths.first(std::min(paths.size(), most));
  const std::size_t more = paths.size() - named.size();
  return fmt::format("{}{}", fmt::join(named, ", "),
                     more == 0 ? "" : fmt::format(" and {} more", with_commas(more)));
}

}  // namespace

Analysis::Analysis(access::Profile& profile, access::SymbolSearch search, unsigned workers)
    : profile_(profile), search_(std::move(search)), workers_(workers) {}

void Analysis::prepare(Needs needs) {
  if (needs == Needs::kHistory && !attribution_) {
    profile_.gather_history(workers_);
    attribution_.emplace(profile_, search_, names_);
    objects_.emplace(*attribution_, profile_.history());
    fields_.emplace(*attribution_, profile_);
    pages_.emplace(profile_.recording().features(), profile_.history().notes.pages);
  }
}

std::vector<std::string> Analysis::partly_followed_sites() {
  std::vector<std::string> texts;
  if (objects_) {
    for (const access::NameId name : objects_->partly_followed_sites()) {
      texts.emplace_back(names_[name].text);
    }
  }
  return texts;
}

std::vector<std::string> Analysis::warnings() const {
  std::vector<std::string> warnings = profile_.warnings();
  std::ranges::move(name_warnings(), std::back_inserter(warnings));
  return warnings;
}

std::vector<std::string> Analysis::name_warnings() const {
  if (!attribution_) {
    return {};
  }
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> paths_by_reason;
  for (const auto& [path, result] : attribution_->missing_symbols()) {
    paths_by_reason[{result.cause, result.remedy}].push_back(path);
  }
  std::vector<std::string> warnings;
  warnings.reserve(paths_by_reason.size());
  for (const auto& [reason, paths] : paths_by_reason) {
    warnings.push_back(fmt::format("no names from {}: {}{}{}", some_paths(paths, kPathsNamed),
                                   reason.first, reason.second.empty() ? "" : "; ", reason.second));
  }
  std::ranges::move(debug_info_warnings(), std::back_inserter(warnings));
  return warnings;
}

std::vector<std::string> Analysis::debug_info_warnings() const {
  if (!attribution_) {
    return {};
  }
  struct Affected {
    std::vector<std::string> binaries;
    std::vector<std::string> files;  // other than those
  };
  std::map<std::pair<std::string, std::string>, Affected> by_reason;
  for (const auto& [path, faults] : attribution_->debug_faults()) {
    for (const symbols::DebugFault& fault : faults) {
      auto& [binaries, files] = by_reason[{fault.cause, fault.remedy}];
      if (binaries.empty() || binaries.back() != path) {
        binaries.push_back(path);
      }
      if (!fault.file.empty() && fault.file != path) {
        files.push_back(fault.file);
      }
    }
  }
  std::vector<std::string> warnings;
  warnings.reserve(by_reason.size());
  for (const auto& [reason, affected] : by_reason) {
    warnings.push_back(fmt::format(
        "cannot read the debug info of {}{}: {}; {}", some_paths(affected.binaries, kPathsNamed),
        affected.files.empty() ? "" : " from " + some_paths(affected.files, 1), reason.first,
        reason.second));
  }
  return warnings;
}

KeyReader::KeyReader(Analysis& analysis)
    : analysis_(analysis), not_waiting_(names().hint(std::string(kNotWaiting))) {
  if (analysis.attribution_) {
    resolver_.emplace(*analysis.attribution_);
    objects_.emplace(*analysis.objects_);
    fields_.emplace(*analysis.fields_, *resolver_);
  }
}

template <typename Value, typename Fill>
std::span<const Value> KeyReader::kept(Kept<Value>& column, access::Batch batch, Fill fill) {
  const bool is_shared = batch.data() == shared_.data() && batch.size() == shared_.size();
  if (!is_shared || column.shared_number != shared_number_) {
    fill(std::span(column.values));
    column.shared_number = is_shared ? shared_number_ : 0;
  }
  return std::span(column.values).first(batch.size());
}

std::span<const std::uint64_t> KeyReader::values(const SortKey& key, access::Batch batch) {
  const auto found = std::ranges::find(columns_, &key, &KeptColumn::key);
  KeptColumn& column = found != columns_.end() ? *found : columns_.emplace_back();
  column.key = &key;
  return kept(column, batch, [&](auto out) { key.extract(*this, batch, out); });
}

std::span<const SourceNames* const> KeyReader::sources_of(access::Batch batch) {
  return kept(found_sources_, batch, [&](auto out) {
    std::ranges::transform(batch, out.begin(),
                           [&](const access::Access& access) { return &source(access.data_src); });
  });
}

std::span<const access::FoundCode> KeyReader::code_of(access::Batch batch) {
  return kept(found_code_, batch, [&](auto out) { resolver_->find_code(batch, out); });
}

std::span<const access::FoundField> KeyReader::fields_of(access::Batch batch) {
  return kept(found_fields_, batch,
              [&](auto out) { fields_->find(batch, code_of(batch), *objects_, out); });
}

access::Batch KeyReader::choose(access::Batch batch, const SortKey& key,
                                std::span<const std::uint64_t> wanted,
                                std::vector<access::Access>& room) {
  const std::span<const std::uint64_t> found = values(key, batch);
  room.clear();
  for (std::size_t index = 0; index < batch.size(); ++index) {
    if (std::ranges::binary_search(wanted, found[index])) {
      room.push_back(batch[index]);
    }
  }
  return room;
}

std::span<const std::uint64_t> KeyReader::values_or_not_waiting(const SortKey& key,
                                                                access::Batch batch) {
  const std::span<const std::uint64_t> known = values(key, batch);
  if (!key.timer_cannot_know() || key.kind != ValueKind::kName) {
    return known;
  }
  const auto events = analysis_.profile_.events();
  std::ranges::transform(batch, known, renamed_.begin(), [&](const auto& sample, auto value) {
    const bool is_idle = events[sample.event].is_tick && sample.cause == access::Cause::kNone;
    return is_idle && value == access::kNoName ? std::uint64_t{not_waiting_} : value;
  });
  return std::span(renamed_).first(batch.size());
}

access::NameId KeyReader::just_before(access::NameId instruction) {
  return names_just_before_.get(
      instruction, [&] { return names().hint("just before " + names()[instruction].text); });
}

const SourceNames& KeyReader::name_source(std::uint64_t data_src) {
  // An event that does not sample the word leaves it zero, which would read as "not locked".
  const auto source = data_src == 0 ? abi::DataSource() : abi::DataSource::unpack(data_src);
  const auto name = [&](std::optional<std::string> text) {
    return text ? names().name(std::move(*text)) : access::kNoName;
  };
  const bool is_fault = (source.dtlb & abi::kTlbFault) != 0 && !abi::level_text(source);
  return source_names_.emplace_back(
      SourceNames{.mem = is_fault ? names().hint("page fault") : name(abi::level_text(source)),
                  .op = name(abi::op_text(source)),
                  .snoop = name(abi::snoop_text(source)),
                  .tlb = name(abi::tlb_text(source)),
                  .locked = name(abi::locked_text(source)),
                  .blocked = name(abi::blocked_text(source)),
                  .region = name(abi::region_text(source)),
                  .level = level_of(source, analysis_.profile_.dialect())});
}

}  // namespace memprof::query
