#pragma once

#include <cstdint>

#include "memprof/symbols/die.h"
#include "memprof/types/type.h"

// DWARF states an alignment only where the source does, or in Rust. The rest follow from the ABI.
namespace memprof::types {

// Of a scalar or a vector of that size.
std::uint64_t natural_alignment(const symbols::Die& type, std::uint64_t size);
// Once it has its type.
void align_member(Member& member, const symbols::Die& entry);
// Sets the alignment and is_packed, once the record's members are arranged.
void align_record(Type& record, const symbols::Die& die);

}  // namespace memprof::types
