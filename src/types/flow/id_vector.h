#pragma once

#include <ranges>
#include <vector>

#include "memprof/base/id.h"

namespace memprof::types {

// A vector that only its own kind of id can index.
template <typename Id, typename T>
struct IdVector : std::vector<T> {
  using std::vector<T>::vector;

  decltype(auto) operator[](Id id) { return std::vector<T>::operator[](index_of(id)); }
  decltype(auto) operator[](Id id) const { return std::vector<T>::operator[](index_of(id)); }

  auto ids() const {
    return std::views::iota(std::size_t{0}, this->size()) | std::views::transform(id_at<Id>);
  }
  Id add(T element) {
    this->push_back(std::move(element));
    return id_at<Id>(this->size() - 1);
  }
};

}  // namespace memprof::types
