add_library(heap_expectations STATIC expectations.cpp)
target_link_libraries(heap_expectations PUBLIC memprof_heap test_support)

if(TARGET memprof_agent)
  add_subdirectory(programs)
  add_dependencies(heap_expectations heap_programs memprof_agent)
endif()

memprof_tests(heap
  SOURCES counting_test.cpp hooks_test.cpp matcher_test.cpp object_index_test.cpp recording_test.cpp
  LIBRARIES memprof_capture heap_expectations tsl::robin_map
  NEEDS memprof)
target_include_directories(heap_tests PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/src/capture)
