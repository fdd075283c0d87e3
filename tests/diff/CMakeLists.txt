memprof_tests(diff
  SOURCES diff_test.cpp matching_test.cpp noise_test.cpp paired_runs_test.cpp
  LIBRARIES report_fixture)
target_include_directories(diff_tests PRIVATE ${PROJECT_SOURCE_DIR}/src/views/diff)
