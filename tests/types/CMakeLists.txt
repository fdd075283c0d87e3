# The fixtures are compiled by hand-written commands, so that the project's own flags do not change
# what is in them. Tests of one whose compiler is missing are skipped.
set(fixtures "")
function(types_fixture language name compiler)
  if(NOT compiler)
    return()
  endif()
  file(GLOB sources ${CMAKE_CURRENT_SOURCE_DIR}/fixtures/*.${language})
  add_custom_command(OUTPUT ${name}
    COMMAND ${compiler} -g -Wl,--build-id ${sources} ${ARGN} -o ${name}
    DEPENDS ${sources} fixtures/classes.h VERBATIM)
  set(fixtures ${fixtures} ${name} PARENT_SCOPE)
endfunction()

if(NOT CMAKE_CROSSCOMPILING)
  find_program(MEMPROF_CLANG NAMES clang clang-19)
  find_program(MEMPROF_CLANGXX NAMES clang++ clang++-19)
  find_program(MEMPROF_ARM64_GCC aarch64-linux-gnu-gcc)
  find_program(MEMPROF_ARM64_GXX aarch64-linux-gnu-g++)
endif()
set(cc ${CMAKE_C_COMPILER})
set(cxx ${CMAKE_CXX_COMPILER})

types_fixture(c plain ${cc} -O2 -gdwarf-5 -fPIE -pie)
types_fixture(c plain_dwarf4_fixed ${cc} -O2 -gdwarf-4 -fno-PIE -no-pie)
types_fixture(c plain_O0 ${cc} -O0)
types_fixture(c plain_clang "${MEMPROF_CLANG}" -O2 -gdwarf-5)
types_fixture(c plain_clang_dwarf4 "${MEMPROF_CLANG}" -O2 -gdwarf-4)
types_fixture(c plain_clang_O0 "${MEMPROF_CLANG}" -O0)
types_fixture(c plain_arm64 "${MEMPROF_ARM64_GCC}" -O2)
types_fixture(c plain_arm64_O0 "${MEMPROF_ARM64_GCC}" -O0)
if(MEMPROF_ARM64_GCC)
  types_fixture(c plain_arm64_clang "${MEMPROF_CLANG}" -O2 --target=aarch64-linux-gnu)
endif()

types_fixture(cpp classes ${cxx} -O2 -gdwarf-5)
types_fixture(cpp classes_O0_type_units ${cxx} -O0 -gdwarf-4 -fdebug-types-section)
types_fixture(cpp classes_clang "${MEMPROF_CLANGXX}" -O2 -gdwarf-4)
types_fixture(cpp classes_clang_O0_type_units "${MEMPROF_CLANGXX}" -O0 -gdwarf-5 -fdebug-types-section)
types_fixture(cpp classes_arm64 "${MEMPROF_ARM64_GXX}" -O2)
add_custom_target(types_fixtures DEPENDS ${fixtures})

add_library(typed_program STATIC fixture.cpp)
target_link_libraries(typed_program PUBLIC memprof_types test_support)
add_dependencies(typed_program types_fixtures)

memprof_tests(types
  SOURCES
    compiled_types.cpp
    declaration_test.cpp
    inference_test.cpp
    layout_parts_test.cpp
    random_declarations_test.cpp
    robustness_test.cpp
  LIBRARIES typed_program)
