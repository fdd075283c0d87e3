add_library(test_support STATIC
  memprof.cpp
  recording_builder.cpp
  run_program.cpp
  spe_packets.cpp
  temp_dir.cpp
  terminal.cpp)
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_support PUBLIC memprof_perfdata GTest::gmock)

# The kernel cannot run another architecture's memprof, so in a cross build a script stands for it.
set(program ${PROJECT_BINARY_DIR}/memprof)
set(emulator "")
if(CMAKE_CROSSCOMPILING_EMULATOR)
  list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "' '" emulator)
  set(emulator "'${emulator}'")
  file(GENERATE OUTPUT ${program}-emulated
    CONTENT "#!/bin/sh\nexec ${emulator} '${program}' \"$@\"\n"
    FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  string(APPEND program -emulated)
endif()
set_property(SOURCE memprof.cpp PROPERTY COMPILE_DEFINITIONS
  MEMPROF_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  MEMPROF_BINARY_DIR="${PROJECT_BINARY_DIR}"
  MEMPROF_EMULATOR="${emulator}"
  MEMPROF_PROGRAM="${program}")
