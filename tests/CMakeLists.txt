find_package(GTest REQUIRED)
include(GoogleTest)

set(timeout_seconds 120)
if(CMAKE_CROSSCOMPILING_EMULATOR)
  set(timeout_seconds 1200)
endif()

# Optimising test code would double the build time and speed up nothing that matters.
add_compile_options(-O0)

# The libraries' headers are parsed once for all the test programs.
file(CONFIGURE OUTPUT no_code.cpp CONTENT "")
add_library(test_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/no_code.cpp)
target_link_libraries(test_headers PUBLIC fmt::fmt nlohmann_json::nlohmann_json GTest::gmock)
target_precompile_headers(test_headers PRIVATE
  <algorithm> <filesystem> <fstream> <map> <random> <ranges> <thread>
  <fmt/format.h> <gmock/gmock.h> <nlohmann/json.hpp>)
# Each collection of g++'s garbage would go through all of that.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=ggc-min-heapsize=1000000>)

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=lld MEMPROF_HAS_LLD)

# One test program per module. NEEDS names targets that the tests run rather than link.
function(memprof_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 tests "" "" "SOURCES;LIBRARIES;NEEDS")
  add_executable(${name}_tests ${tests_SOURCES})
  target_link_libraries(${name}_tests PRIVATE ${tests_LIBRARIES} test_support GTest::gmock_main)
  target_precompile_headers(${name}_tests REUSE_FROM test_headers)
  target_link_options(${name}_tests PRIVATE $<$<BOOL:${MEMPROF_HAS_LLD}>:-fuse-ld=lld>)
  if(tests_NEEDS)
    add_dependencies(${name}_tests ${tests_NEEDS})
  endif()
  gtest_discover_tests(${name}_tests TEST_PREFIX ${name}. DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
    PROPERTIES TIMEOUT ${timeout_seconds} ENVIRONMENT XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache)
endfunction()

foreach(folder IN ITEMS
    support programs machines fake_kernel
    base abi unwind channel host pmu backend counting perfdata symbols decode types debug_info
    timeline heap capture access
    report render browser
    advice c2c runahead data exports simulated end_to_end code agent diff top packaging
    benchmarks fuzz)
  add_subdirectory(${folder})
endforeach()
