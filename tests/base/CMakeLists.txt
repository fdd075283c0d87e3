memprof_tests(base SOURCES layering_test.cpp parallel_test.cpp text_test.cpp LIBRARIES memprof_base)
string(JOIN "," module_order ${MEMPROF_MODULES})
target_compile_definitions(base_tests PRIVATE MEMPROF_MODULES="${module_order}")
