memprof_tests(top
  SOURCES
    binary_cache_test.cpp
    tables_test.cpp
    terminal_test.cpp
    window_heap_test.cpp
    window_test.cpp
  LIBRARIES memprof_access memprof_capture recorded_file nlohmann_json::nlohmann_json
  NEEDS memprof test_programs)
