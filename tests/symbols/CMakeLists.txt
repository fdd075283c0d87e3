# The fixtures are compiled by hand-written commands, so that the project's own flags (build type,
# sanitizers, linker) do not change what is in them.
set(fixtures "")
function(symbols_fixture name compiler source)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/fixtures/${source})
  add_custom_command(OUTPUT ${name}
    COMMAND ${compiler} -O1 -g -Wl,--build-id ${source} ${ARGN} -o ${name}
    DEPENDS ${source} VERBATIM)
  set(fixtures ${fixtures} ${name} PARENT_SCOPE)
endfunction()

set(pie -fPIE -pie -DVARIANT=0)
symbols_fixture(pie ${CMAKE_CXX_COMPILER} sample.cpp ${pie})
symbols_fixture(rebuilt ${CMAKE_CXX_COMPILER} sample.cpp -fPIE -pie -DVARIANT=1)
symbols_fixture(fixed_dwarf4 ${CMAKE_CXX_COMPILER} sample.cpp -fno-PIE -no-pie -DVARIANT=0 -gdwarf-4)
symbols_fixture(no_build_id ${CMAKE_CXX_COMPILER} sample.cpp ${pie} -Wl,--build-id=none)
symbols_fixture(dead_code ${CMAKE_CXX_COMPILER} sample.cpp ${pie}
  -DWITH_DEAD_CODE -ffunction-sections -Wl,--gc-sections)

set(library -shared -fPIC -nostdlib -fasynchronous-unwind-tables)
symbols_fixture(native.so ${CMAKE_C_COMPILER} library.c ${library} -Wl,--build-id=md5)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  symbols_fixture(i386.so ${CMAKE_C_COMPILER} library.c ${library} -m32)
  symbols_fixture(ibt.so ${CMAKE_C_COMPILER} library.c ${library} -fcf-protection -Wl,-z,ibtplt)
endif()

# Tests of the rest are skipped without clang and lld, and in a cross build.
find_program(MEMPROF_CLANG NAMES clang clang-19)
find_program(MEMPROF_LLD ld.lld)
if(MEMPROF_CLANG AND MEMPROF_LLD AND NOT CMAKE_CROSSCOMPILING)
  set(lld --ld-path=${MEMPROF_LLD})
  symbols_fixture(clang_lld ${MEMPROF_CLANG} sample.cpp ${pie} ${lld} -lstdc++)
  foreach(machine IN ITEMS aarch64 powerpc64le)
    symbols_fixture(${machine}.so ${MEMPROF_CLANG} library.c ${library} ${lld}
      --target=${machine}-linux-gnu)
  endforeach()
endif()
add_custom_target(symbols_fixtures DEPENDS ${fixtures})

memprof_tests(symbols
  SOURCES
    binary_test.cpp
    damage_test.cpp
    demangle_test.cpp
    elf_file_test.cpp
    fixture.cpp
    jit_map_test.cpp
    kernel_test.cpp
    large_debug_info_test.cpp
    locate_test.cpp
    range_index_test.cpp
  LIBRARIES memprof_symbols
  NEEDS symbols_fixtures)
