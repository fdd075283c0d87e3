memprof_tests(report
  SOURCES
    arguments_test.cpp
    engine_test.cpp
    fields_test.cpp
    filter_test.cpp
    naming_test.cpp
    probe_test.cpp
    real_recordings_test.cpp
    report_fixture.cpp
    report_test.cpp
    script_test.cpp
    spe_test.cpp
  LIBRARIES memprof_cli random_history typed_program nlohmann_json::nlohmann_json
  NEEDS test_programs)
