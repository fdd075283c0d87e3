add_executable(endless_query endless_query.cpp)
target_link_libraries(endless_query PRIVATE memprof_browser)

memprof_tests(browser
  SOURCES annotate_test.cpp browser_test.cpp cancel_test.cpp
  LIBRARIES report_fixture typed_program
  NEEDS endless_query memprof)
target_compile_definitions(browser_tests
  PRIVATE MEMPROF_ENDLESS_QUERY="$<TARGET_FILE:endless_query>")
