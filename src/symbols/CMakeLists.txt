# Inflates three times as fast as zlib, and can resume from a saved state.
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(lzma REQUIRED IMPORTED_TARGET liblzma)
# The demangler behind __cxa_demangle, which only this library lets us stop on a runaway name.
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_path(IBERTY_INCLUDE_DIR demangle.h PATH_SUFFIXES libiberty REQUIRED)

memprof_module(symbols
  USES abi unwind
  LIBRARIES PkgConfig::elfutils PkgConfig::isal PkgConfig::lzma PkgConfig::zstd ${IBERTY_LIBRARY}
    ${CMAKE_DL_LIBS})
target_include_directories(memprof_symbols SYSTEM PRIVATE ${IBERTY_INCLUDE_DIR})
