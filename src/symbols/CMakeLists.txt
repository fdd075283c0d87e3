find_package(ZLIB REQUIRED)
# The demangler behind __cxa_demangle, which only this library lets us stop on a runaway name.
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_path(IBERTY_INCLUDE_DIR demangle.h PATH_SUFFIXES libiberty REQUIRED)

memprof_module(symbols
  SOURCES
    binary.cpp
    build_id.cpp
    cache_folders.cpp
    debug_files.cpp
    debug_info.cpp
    declarations.cpp
    demangle.cpp
    die.cpp
    dwarf_file.cpp
    elf_file.cpp
    elf_handle.cpp
    elf_symbols.cpp
    frame_table.cpp
    kallsyms.cpp
    locate_binary.cpp
    locate_jit_map.cpp
    locate_kernel.cpp
    plt.cpp
    range_index.cpp
    regular_file.cpp
    source_lines.cpp
    symbol_table.cpp
    table_builder.cpp
  USES abi
  LIBRARIES PkgConfig::elfutils ZLIB::ZLIB ${IBERTY_LIBRARY})
target_include_directories(memprof_symbols SYSTEM PRIVATE ${IBERTY_INCLUDE_DIR})
