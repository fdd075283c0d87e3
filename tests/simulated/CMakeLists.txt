# The real commands, run in this process on the machines of tests/machines and the fake kernel.
memprof_tests(simulated
  SOURCES
    call_chain_test.cpp
    check_hardware_test.cpp
    data_source_test.cpp
    describing_test.cpp
    hardware_test.cpp
    heap_test.cpp
    kernel_versions_test.cpp
    period_test.cpp
    record_flags_test.cpp
    simulation.cpp
    spe_test.cpp
    stock_perf_test.cpp
    top_test.cpp
    wait_test.cpp
  LIBRARIES memprof_cli heap_expectations test_fake_kernel nlohmann_json::nlohmann_json
  NEEDS memprof late_calls)
