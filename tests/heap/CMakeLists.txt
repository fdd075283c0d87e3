memprof_tests(heap SOURCES object_index_test.cpp LIBRARIES memprof_heap)
