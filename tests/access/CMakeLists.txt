memprof_tests(access SOURCES wait_model_test.cpp LIBRARIES memprof_access)
