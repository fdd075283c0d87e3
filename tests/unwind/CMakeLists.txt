memprof_tests(unwind
  SOURCES frame_rule_test.cpp sampled_stack_test.cpp
  LIBRARIES memprof_symbols PkgConfig::elfutils)
