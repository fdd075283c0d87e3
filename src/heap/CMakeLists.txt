memprof_module(heap
  SOURCES ledger.cpp live_objects.cpp matcher.cpp object_index.cpp stack_pool.cpp
  USES perfdata timeline)
