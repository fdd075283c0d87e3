memprof_tests(advice
  SOURCES
    command_test.cpp
  LIBRARIES report_fixture
  NEEDS memprof)
