memprof_module(heap USES perfdata timeline LIBRARIES tsl::robin_map)
