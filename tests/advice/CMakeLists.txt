memprof_tests(advice
  SOURCES
    command_test.cpp
    order_test.cpp
    pages_test.cpp
    structs_test.cpp
  LIBRARIES report_fixture memprof_host recorded_file
  NEEDS memprof struct_habits)
