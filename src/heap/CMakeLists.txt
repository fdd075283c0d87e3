memprof_module(heap
  SOURCES deferred_blocks.cpp ledger.cpp live_objects.cpp matcher.cpp object_index.cpp
    stack_pool.cpp
  USES perfdata timeline)
target_link_libraries(memprof_heap PUBLIC tsl::robin_map)
