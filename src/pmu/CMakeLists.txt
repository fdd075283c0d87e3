memprof_module(pmu
  SOURCES catalog.cpp encoding.cpp pmu.cpp spelling.cpp
  USES host)
