memprof_module(perfdata
  SOURCES
    event_set.cpp
    losses.cpp
    notes/heap_note_codec.cpp
    notes/note_codec.cpp
    notes/probe_note_codec.cpp
    read/feature_reader.cpp
    read/description.cpp
    read/inflate.cpp
    read/input_file.cpp
    read/parallel_scan.cpp
    read/record_reader.cpp
    read/recording.cpp
    write/feature_writer.cpp
    write/writer.cpp
  USES abi
  LIBRARIES PkgConfig::zstd)
target_include_directories(memprof_perfdata PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
