memprof_tests(backend
  SOURCES
    amd_ibs_test.cpp
    arm_spe_test.cpp
    causes_test.cpp
    choice_test.cpp
    clock_ticks_test.cpp
    fake_kernel_test.cpp
    intel_test.cpp
    named_events_test.cpp
    perf_comparison_test.cpp
    plans.cpp
    power_test.cpp
    probe_test.cpp
    timer_test.cpp
  LIBRARIES memprof_backend memprof_perfdata test_fake_kernel)
