# Also used by the end-to-end tests of `record`.
add_library(recorded_file STATIC recorded_file.cpp)
target_link_libraries(recorded_file PUBLIC memprof_perfdata test_support)

memprof_tests(capture
  SOURCES
    agent_source_test.cpp
    background_rounds_test.cpp
    cpu_ring_test.cpp
    descendants_test.cpp
    kept_binaries_test.cpp
    huge_page_trial_test.cpp
    live_tasks_test.cpp
    machine_features_test.cpp
    mapped_build_ids_test.cpp
    open_events_test.cpp
    output_file_test.cpp
    page_finder_test.cpp
    raw_system_calls_test.cpp
    record_stream_test.cpp
    remap_finder_test.cpp
    ring_reader_test.cpp
    ring_sizes_test.cpp
    round_sorter_test.cpp
    running_tasks_test.cpp
    single_step_test.cpp
    timer_resolver_test.cpp
  LIBRARIES memprof_capture recorded_file test_fake_kernel Threads::Threads Zydis::Zydis
  NEEDS test_programs)
target_include_directories(capture_tests PRIVATE ${PROJECT_SOURCE_DIR}/src/capture)
