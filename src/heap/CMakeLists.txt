memprof_module(heap
  SOURCES
    allocation_stacks.cpp deferred_blocks.cpp live_heaps.cpp live_objects.cpp matcher.cpp
    object_index.cpp
  USES perfdata timeline
  LIBRARIES tsl::robin_map)
