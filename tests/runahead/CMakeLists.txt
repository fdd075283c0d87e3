if(NOT TARGET memprof_runahead)
  return()
endif()

add_library(runahead_harness STATIC harness.cpp)
set_target_properties(runahead_harness PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(runahead_harness PRIVATE -fno-sanitize=all)
target_include_directories(runahead_harness PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(runahead_harness PUBLIC memprof_runahead Zydis::Zydis PRIVATE memprof_warnings)

add_library(step_check MODULE step_check.cpp)
target_compile_options(step_check PRIVATE -fno-sanitize=all)
target_link_options(step_check PRIVATE -fno-sanitize=all -Wl,-z,now)
target_link_libraries(step_check PRIVATE runahead_harness memprof_warnings)

memprof_tests(runahead
  SOURCES burst_test.cpp differential_test.cpp levels_test.cpp random_case.cpp rehearsal_test.cpp single_step_test.cpp
    lines_test.cpp stalls_test.cpp
    untaught_test.cpp
  LIBRARIES runahead_harness
  NEEDS libc_tour step_check)
target_compile_definitions(runahead_tests PRIVATE STEP_CHECK_LIBRARY="$<TARGET_FILE:step_check>")
