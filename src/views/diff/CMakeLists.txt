memprof_module(diff
  SOURCES amounts.cpp caveats.cpp change_table.cpp comparable.cpp cost.cpp costs.cpp
    diff.cpp matching.cpp
  USES c2c)
