memprof_module(capture
  SOURCES
    background_rounds.cpp
    code_files.cpp
    code_mappings.cpp
    cpu_ring.cpp
    machine_features.cpp
    mapped_build_ids.cpp
    mapped_code.cpp
    mapped_file.cpp
    open_events.cpp
    output_file.cpp
    page_finder.cpp
    record_stream.cpp
    recorded_space.cpp
    recorder.cpp
    remap_finder.cpp
    ring_reader.cpp
    ring_sizes.cpp
    round_sorter.cpp
    running_tasks.cpp
    targets.cpp
    timer_resolver.cpp
  USES backend perfdata symbols decode
  LIBRARIES Threads::Threads)
