memprof_module(query USES access table LIBRARIES tsl::robin_map)
