memprof_tests(c2c
  SOURCES
    command_test.cpp
    known_answer_test.cpp
    languages_test.cpp
    scenario.cpp
    statistics_test.cpp
    verdict_test.cpp
    wait_test.cpp
  LIBRARIES report_fixture
  NEEDS memprof sharing)
target_include_directories(c2c_tests PRIVATE ${PROJECT_SOURCE_DIR}/src/views/c2c)
