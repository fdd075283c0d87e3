memprof_tests(debug_info
  SOURCES
    debuginfod_test.cpp
    forms_test.cpp
    ledger.cpp
    unreadable_test.cpp
  LIBRARIES typed_program PkgConfig::zstd
  NEEDS memprof)
