memprof_module(diff
  SOURCES caveats.cpp change.cpp change_table.cpp comparable.cpp costs.cpp diff.cpp matching.cpp
    pricing.cpp
  USES c2c)
