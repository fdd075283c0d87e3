# Both the agent and the recorder, which calibrates, link this. On other machines than x86-64 there
# are only its headers' plain types.
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  return()
endif()

# Runs inside other programs' signal handlers: optimised in every build, and with no runtime.
add_library(memprof_runahead STATIC
  decoder/integer_decoder.cpp
  decoder/zydis_decoder.cpp
  guarded.cpp
  interpreter/compute_elements.cpp
  interpreter/compute_lanes.cpp
  interpreter/compute_masks.cpp
  interpreter/interpreter.cpp
  interpreter/move_vectors.cpp
  interpreter/private_memory.cpp
  interpreter/run_bit_operation.cpp
  interpreter/run_integer.cpp
  interpreter/run_string.cpp
  interpreter/run_vector.cpp
  interpreter/run_x87.cpp
  interpreter/vector_registers.cpp
  measuring/calibration.cpp
  measuring/contention.cpp
  measuring/line_log.cpp
  measuring/sampler.cpp
  measuring/scan_loops.cpp
  measuring/scan_rehearsal.cpp
  measuring/stall_finder.cpp
  measuring/stand_in.cpp
  measuring/streams.cpp
  measuring/thresholds.cpp
  measuring/timed_accesses.cpp
  measuring/timing.cpp
  runahead.cpp)
set_target_properties(memprof_runahead PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
# One unit lets the interpreter's loop be inlined. Calibration calls libc, and stays out of the agent.
set_target_properties(memprof_runahead PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(measuring/calibration.cpp measuring/thresholds.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(memprof_runahead PRIVATE
  -O2 -fno-exceptions -fno-rtti -fno-sanitize=all -fno-stack-protector -fno-threadsafe-statics
  -U_GLIBCXX_ASSERTIONS -U_FORTIFY_SOURCE)
target_include_directories(memprof_runahead
  PUBLIC ${PROJECT_SOURCE_DIR}/include
  PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(memprof_runahead SYSTEM PRIVATE
  $<TARGET_PROPERTY:Zydis::Zydis,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(memprof_runahead PRIVATE memprof_warnings)
