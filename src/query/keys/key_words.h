#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace memprof::query {

// Of the sort keys called `names`, those that `typed` is an everyday word or a slip for.
std::vector<std::string> keys_meant_by(std::string_view typed, std::span<const std::string> names);

}  // namespace memprof::query
