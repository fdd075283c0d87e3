memprof_module(capture
  SOURCES
    agent_records.cpp
    agent_source.cpp
    background_rounds.cpp
    calibration.cpp
    code_files.cpp
    code_mappings.cpp
    cpu_ring.cpp
    descendants.cpp
    heap_clock.cpp
    heap_stream.cpp
    heap_tracker.cpp
    kernel_source.cpp
    kept_binaries.cpp
    loaded_code.cpp
    machine_features.cpp
    mapped_build_ids.cpp
    mapped_code.cpp
    mapped_file.cpp
    open_events.cpp
    output_file.cpp
    page_finder.cpp
    raw_system_calls.cpp
    record_stream.cpp
    recorded_space.cpp
    recorder.cpp
    recording_totals.cpp
    remap_finder.cpp
    ring_reader.cpp
    ring_sizes.cpp
    round_sorter.cpp
    running_tasks.cpp
    targets.cpp
    thread_finder.cpp
    timer_resolver.cpp
    trace_addresses.cpp
  USES channel backend perfdata symbols decode heap
  LIBRARIES Threads::Threads)

if(TARGET memprof_runahead)
  target_link_libraries(memprof_capture PRIVATE memprof_runahead)
  set_source_files_properties(calibration.cpp PROPERTIES
    COMPILE_DEFINITIONS MEMPROF_HAS_PROBE SKIP_UNITY_BUILD_INCLUSION ON)
endif()
