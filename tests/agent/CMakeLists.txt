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
    timer_fallback_test.cpp
    unchanged_test.cpp
  LIBRARIES memprof_host recorded_file
  NEEDS memprof habits gather without_perf)
target_include_directories(agent_tests PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(agent_tests PRIVATE ZYDIS_SONAME="${ZYDIS_SONAME}")

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(sources heap/stack_walk.cpp loader/loaded_objects.cpp probing/signals/call_number.cpp
    unwinding/frame_rules.cpp)
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/src/agent/)
  add_library(agent_call_number STATIC ${sources})
  target_link_libraries(agent_call_number PRIVATE memprof_agent_options memprof_unwind)
  target_sources(agent_tests PRIVATE call_number_test.cpp)
  target_include_directories(agent_tests PRIVATE ${PROJECT_SOURCE_DIR}/src/agent)
  target_link_libraries(agent_tests PRIVATE agent_call_number)
endif()
