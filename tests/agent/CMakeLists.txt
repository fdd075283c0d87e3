if(NOT TARGET memprof_agent)
  return()
endif()

add_subdirectory(programs)

memprof_tests(agent
  SOURCES
    eligibility_test.cpp
    filter_walk_test.cpp
    harm_test.cpp
    library_test.cpp
    new_mappings_test.cpp
    reach_test.cpp
    unchanged_test.cpp
  LIBRARIES memprof_host recorded_file
  NEEDS memprof habits gather)
target_include_directories(agent_tests PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(agent_tests PRIVATE
  ZYDIS_SONAME="$<TARGET_SONAME_FILE_NAME:Zydis::Zydis>")
