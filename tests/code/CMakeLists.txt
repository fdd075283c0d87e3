# The tests compile what is in programs/ themselves, with each compiler and linker that they find.
memprof_tests(code
  SOURCES
    jit_test.cpp
    kernel_modules_test.cpp
    loaded_code_test.cpp
    servers_test.cpp
  LIBRARIES report_fixture recorded_file
  NEEDS memprof test_programs)
