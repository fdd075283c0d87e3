memprof_module(capture
  SOURCES
    descendants.cpp
    preparation.cpp
    recorder.cpp
    ring_reader.cpp
    ring_sizes.cpp
    targets.cpp
    agents/agent_records.cpp
    agents/agent_source.cpp
    agents/calibration.cpp
    agents/loaded_code.cpp
    agents/raw_system_calls.cpp
    enrichers/mapped_build_ids.cpp
    enrichers/mapped_file.cpp
    enrichers/page_finder.cpp
    enrichers/remap_finder.cpp
    enrichers/thread_finder.cpp
    heap/heap_clock.cpp
    heap/heap_stream.cpp
    heap/heap_tracker.cpp
    kernel/cpu_ring.cpp
    kernel/kernel_source.cpp
    kernel/open_events.cpp
    kernel/running_tasks.cpp
    output/file_sink.cpp
    output/kept_binaries.cpp
    output/machine_features.cpp
    output/output_file.cpp
    stream/background_rounds.cpp
    stream/decoded_record.cpp
    stream/live_tasks.cpp
    stream/record_stream.cpp
    stream/recorded_space.cpp
    stream/round_sorter.cpp
    timer/code_files.cpp
    timer/timer_resolver.cpp
  USES channel backend perfdata symbols decode heap
  LIBRARIES Threads::Threads)

if(TARGET memprof_runahead)
  target_link_libraries(memprof_capture PRIVATE memprof_runahead)
  set_source_files_properties(agents/calibration.cpp PROPERTIES
    COMPILE_DEFINITIONS MEMPROF_HAS_PROBE SKIP_UNITY_BUILD_INCLUSION ON)
endif()
