memprof_module(perfdata
  SOURCES
    compressor.cpp
    event_names.cpp
    event_set.cpp
    feature_reader.cpp
    feature_writer.cpp
    file_header.cpp
    heap_note_codec.cpp
    inflate.cpp
    input_file.cpp
    note_codec.cpp
    parallel_scan.cpp
    probe_note_codec.cpp
    prologue.cpp
    record_reader.cpp
    recording.cpp
    target_text.cpp
    writer.cpp
  USES abi
  LIBRARIES PkgConfig::zstd)
