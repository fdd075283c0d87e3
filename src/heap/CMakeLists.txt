memprof_module(heap SOURCES object_index.cpp USES perfdata timeline)
