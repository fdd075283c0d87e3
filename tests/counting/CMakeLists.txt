memprof_tests(counting
  SOURCES
    count_test.cpp
    list_events_test.cpp
    simulated_machine.cpp
    stat_here_test.cpp
    stat_test.cpp
  LIBRARIES memprof_cli test_fake_kernel nlohmann_json::nlohmann_json
  NEEDS memprof)
