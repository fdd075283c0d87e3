memprof_tests(access SOURCES module_test.cpp wait_model_test.cpp LIBRARIES memprof_access)
