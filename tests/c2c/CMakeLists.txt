memprof_tests(c2c
  SOURCES
    command_test.cpp
    known_answer_test.cpp
    scenario.cpp
    statistics_test.cpp
    verdict_test.cpp
    wait_test.cpp
  LIBRARIES report_fixture
  NEEDS memprof sharing)
