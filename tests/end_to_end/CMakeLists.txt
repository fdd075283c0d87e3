memprof_tests(end_to_end
  SOURCES
    compare_test.cpp
    diff_test.cpp
    probe_launch_test.cpp
    probe_record_test.cpp
    record_attach_test.cpp
    record_launch_test.cpp
    record_output_test.cpp
    record_stock_perf_test.cpp
    record_stop_test.cpp
    record_unprivileged_test.cpp
    stacks_test.cpp
    timer_test.cpp
    wait_test.cpp
  LIBRARIES memprof_host memprof_symbols recorded_file
  NEEDS memprof test_programs)
