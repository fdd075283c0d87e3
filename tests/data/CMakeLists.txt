memprof_tests(data
  SOURCES
    ../report/report_fixture.cpp
    known_answer_test.cpp
    objects_test.cpp
    sites_test.cpp
  LIBRARIES memprof_cli recorded_file nlohmann_json::nlohmann_json
  NEEDS memprof data_programs)
