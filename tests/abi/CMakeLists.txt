memprof_tests(abi SOURCES data_source_test.cpp sample_test.cpp LIBRARIES memprof_abi)
