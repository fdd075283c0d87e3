#pragma once

#include <string>
#include <string_view>

#include "memprof/symbols/language.h"

// Turns the names that compilers put in DWARF into those that source code can use. They are
// untrusted, so each function gives an empty string for one that is anything but a name.
namespace memprof::types {

using symbols::Language;

bool is_identifier(std::string_view name);

// "std::vector<int>" for "std::vector<int, std::allocator<int> >".
std::string cxx_name(std::string_view name);
// "Vec<Item>" for "alloc::vec::Vec<shop::Item, alloc::alloc::Global>", in the scope "shop::".
std::string rust_name(std::string_view name, std::string_view scope);
// "[]atomic.Int64" for "[]sync/atomic.Int64". The scope's own package, such as "main.", goes.
std::string go_name(std::string_view name, std::string_view scope);
// "sync/atomic." of "sync/atomic.Int64". Empty if the type is in no package.
std::string_view go_package_of(std::string_view name);

}  // namespace memprof::types
