memprof_tests(pmu
  SOURCES
    catalog_test.cpp
    event_string_test.cpp
    event_test.cpp
    shipped_tables_test.cpp
    soc_tables_test.cpp
    user_tables_test.cpp
  LIBRARIES memprof_pmu test_machines)
