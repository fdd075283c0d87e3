memprof_tests(access
  SOURCES contended_lines_test.cpp module_test.cpp scan_loops_test.cpp unseen_accesses_test.cpp wait_model_test.cpp
  LIBRARIES memprof_access)
