#pragma once

#include <array>

// Allocators' own functions that release, move or resize the block in their first argument. The
// agent does not export these (rebinding.h).
namespace memprof::agent::heap {

inline constexpr std::array kReleaseFunctions{
    // C23 and glibc
    "free_sized", "free_aligned_sized", "cfree", "__libc_free", "__libc_realloc",
    // jemalloc
    "dallocx", "sdallocx", "rallocx", "xallocx",
    // tcmalloc
    "tc_free", "tc_free_sized", "tc_cfree", "tc_realloc", "tc_delete", "tc_delete_sized",
    "tc_deletearray", "tc_deletearray_sized", "tc_delete_nothrow", "tc_deletearray_nothrow",
    "tc_delete_aligned", "tc_deletearray_aligned", "tc_delete_aligned_nothrow",
    "tc_deletearray_aligned_nothrow", "tc_delete_sized_aligned", "tc_deletearray_sized_aligned",
    // mimalloc
    "mi_free", "mi_free_size", "mi_free_aligned", "mi_free_size_aligned", "mi_cfree", "mi_realloc",
    "mi_reallocn", "mi_reallocf", "mi_realloc_aligned", "mi_rezalloc", "mi_recalloc", "mi_expand",
    "mi_reallocarray", "mi_realloc_aligned_at", "mi_rezalloc_aligned", "mi_recalloc_aligned",
    "mi_new_realloc", "mi_new_reallocn"};

// Null for another name, and where the process did not start with such a function.
void* release_hook(const char* name);

}  // namespace memprof::agent::heap
