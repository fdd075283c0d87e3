memprof_tests(top
  SOURCES
    binary_cache_test.cpp
    code_bounds_test.cpp
    exit_finder_test.cpp
    tables_test.cpp
    terminal_test.cpp
    window_heap_test.cpp
    window_test.cpp
  LIBRARIES memprof_access memprof_capture recorded_file nlohmann_json::nlohmann_json
  NEEDS memprof test_programs)
target_include_directories(top_tests PRIVATE ${PROJECT_SOURCE_DIR}/src/capture)
