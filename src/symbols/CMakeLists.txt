# Inflates three times as fast as zlib, and can resume from a saved state.
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
# The demangler behind __cxa_demangle, which only this library lets us stop on a runaway name.
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_path(IBERTY_INCLUDE_DIR demangle.h PATH_SUFFIXES libiberty REQUIRED)

memprof_module(symbols
  SOURCES
    binary.cpp
    demangle.cpp
    dwarf/debug_info.cpp
    dwarf/die.cpp
    dwarf/dwarf_file.cpp
    dwarf/entry_walker.cpp
    dwarf/section_reader.cpp
    dwarf/unit_index.cpp
    dwarf/unit_summary.cpp
    elf/build_id.cpp
    elf/elf_file.cpp
    elf/elf_symbols.cpp
    elf/frame_table.cpp
    elf/plt.cpp
    locate/debug_files.cpp
    locate/locate_binary.cpp
    locate/locate_jit_map.cpp
    locate/locate_kernel.cpp
    range_index.cpp
    regular_file.cpp
    symbol_table.cpp
  USES abi
  LIBRARIES PkgConfig::elfutils PkgConfig::isal PkgConfig::zstd ${IBERTY_LIBRARY})
target_include_directories(memprof_symbols SYSTEM PRIVATE ${IBERTY_INCLUDE_DIR})
target_include_directories(memprof_symbols PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
