add_library(test_support STATIC
  memprof.cpp
  recording_builder.cpp
  run_program.cpp
  spe_packets.cpp
  temp_dir.cpp)
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_support PUBLIC memprof_perfdata GTest::gmock)
set_source_files_properties(memprof.cpp PROPERTIES COMPILE_DEFINITIONS
  "MEMPROF_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";MEMPROF_BINARY_DIR=\"${PROJECT_BINARY_DIR}\"")
