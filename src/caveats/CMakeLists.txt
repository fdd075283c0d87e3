memprof_module(caveats
  SOURCES
    caveats.cpp
    command_run.cpp
    heap.cpp
    losses.cpp
    probe.cpp
    provenance.cpp
  USES query)
