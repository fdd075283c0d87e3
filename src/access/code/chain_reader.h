#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "memprof/abi/sample.h"
#include "memprof/access/deferred_chains.h"

namespace memprof::access {

struct ChainFrame {
  std::uint64_t context = 0;
  std::uint64_t address = 0;  // within the interrupted instruction, or the call
  bool is_guessed = false;    // a frame pointer led to it, in user code
};

// Gives the frames of a chain, innermost first, with its deferred part joined on. It may be copied.
class ChainReader {
 public:
  ChainReader(Bytes chain, std::uint32_t tid, const DeferredChains& deferred)
      : cursor_(chain), deferred_(&deferred), tid_(tid) {}

  std::optional<ChainFrame> next() {
    while (!cursor_.rest().empty()) {
      const auto entry = cursor_.read<std::uint64_t>();
      if (entry < abi::kContextFirst) {
        // A return address may be the first byte after its function, and the call is before it.
        const bool is_call = std::exchange(is_return_address_, true);
        return ChainFrame{context_, entry - (is_call ? 1 : 0), is_call && follows_frame_pointers()};
      }
      if (entry == abi::kContextUser && context_ == entry && is_return_address_) {
        is_unwound_ = !is_unwound_;  // see unwind/sampled_stack.h
        continue;
      }
      context_ = entry == abi::kContextUserDeferred ? abi::kContextUser : entry;
      is_return_address_ = false;
      if (entry == abi::kContextUserDeferred && deferred_ != nullptr) {
        const auto cookie = cursor_.read<std::uint64_t>();
        cursor_ = ByteCursor(std::exchange(deferred_, nullptr)->find(cookie, tid_));
      }
    }
    return std::nullopt;
  }

  bool follows_frame_pointers() const { return context_ == abi::kContextUser && !is_unwound_; }

  void skip(std::size_t frames) {
    while (frames != 0 && next()) {
      --frames;
    }
  }

  // Until the next frame is not the kernel's.
  void skip_kernel() {
    for (ChainReader ahead = *this;
         ahead.next().value_or(ChainFrame()).context == abi::kContextKernel;) {
      *this = ahead;
    }
  }

 private:
  ByteCursor cursor_;
  const DeferredChains* deferred_;  // null once it has been used
  std::uint32_t tid_;
  std::uint64_t context_ = 0;
  bool is_return_address_ = false;
  bool is_unwound_ = false;
};

}  // namespace memprof::access
