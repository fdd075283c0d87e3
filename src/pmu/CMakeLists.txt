memprof_module(pmu
  SOURCES
    catalog.cpp
    encoding.cpp
    event.cpp
    event_string.cpp
    generic_events.cpp
    pmu.cpp
    spelling.cpp
  USES host)
