memprof_tests(exports
  SOURCES
    arguments_test.cpp
    browser.cpp
    browser_test.cpp
    export_fixture.cpp
    filter_test.cpp
    folded_test.cpp
    page_test.cpp
    pprof_test.cpp
    sqlite_test.cpp
    wording_test.cpp
  LIBRARIES report_fixture typed_program
  NEEDS test_programs)
