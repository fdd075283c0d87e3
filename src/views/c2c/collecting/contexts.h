#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <mutex>
#include <unordered_map>

#include "collecting/line_sample.h"
#include "memprof/base/id.h"

namespace memprof::c2c {

struct CallPlace {
  access::Module* module = nullptr;  // null where there is none
  std::uint64_t place = 0;

  bool operator==(const CallPlace&) const = default;
};

// The nearest calls on a sample's stack that are not in a system header's functions.
using OwnCalls = std::array<CallPlace, 2>;

// The instruction, process and data of a sample. Many samples have the same, and only a line that
// is shown needs it.
struct SampleContext {
  access::Module* module = nullptr;
  std::uint64_t place = 0;
  access::NameId code_hint = access::kNoName;
  OwnCalls calls{};
  std::uint32_t pid = 0;
  std::uint64_t to_address = 0;  // added to the id of the line
  access::NameId object = access::kNoName;
  access::NameId field = access::kNoName;
  const types::Type* type = nullptr;  // the outermost that is known
  std::uint64_t line_in_type = 0;     // as line_in_object
  bool is_indexed = false;            // see types::Claim
  const access::Site* site = nullptr;
  access::ObjectKind object_kind = access::ObjectKind::kUnknown;
  bool has_extent = false;
  std::uint64_t line_in_object = 0;  // the line's start less the object's, modulo 2^64

  bool operator==(const SampleContext&) const = default;
};

// Threads may add to it at once, or read it at once. Ids depend on their race.
class ContextTable {
 public:
  // One worker's cache of ids, so that it takes the lock only for a context that is new to it.
  class Interner {
   public:
    ContextId id_of(const SampleContext& context, ContextTable& table) {
      const auto [entry, added] = ids_.try_emplace(context);
      if (added) {
        const std::scoped_lock lock(table.mutex_);
        entry->second = id_at<ContextId>(table.contexts_.size());
        table.contexts_.push_back(context);
      }
      return entry->second;
    }

   private:
    struct Hash {
      std::size_t operator()(const SampleContext& context) const {
        const std::uint64_t names = std::uint64_t{context.object} << 32 | context.field;
        return mix(
            mix(mix(mix(context.place + mix(context.calls[0].place + mix(context.calls[1].place))) +
                    names) +
                context.line_in_object + (context.line_in_type << 32)) +
            context.to_address);
      }
    };

    std::unordered_map<SampleContext, ContextId, Hash> ids_;
  };

  const SampleContext& operator[](ContextId id) const { return contexts_[index_of(id)]; }
  void clear() { contexts_.clear(); }

 private:
  std::mutex mutex_;
  std::deque<SampleContext> contexts_;
};

}  // namespace memprof::c2c
