# Runs inside other programs' signal handlers: optimised in every build, and with no runtime.
add_library(memprof_runahead STATIC
  calibration.cpp
  compute_elements.cpp
  compute_lanes.cpp
  compute_masks.cpp
  contention.cpp
  guarded.cpp
  integer_decoder.cpp
  machine.cpp
  move_vectors.cpp
  private_memory.cpp
  run_bit_operation.cpp
  run_integer.cpp
  run_string.cpp
  run_vector.cpp
  run_x87.cpp
  runahead.cpp
  sampler.cpp
  stall_finder.cpp
  streams.cpp
  thresholds.cpp
  timed_accesses.cpp
  timing.cpp
  vector_registers.cpp
  zydis_decoder.cpp)
set_target_properties(memprof_runahead PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
# One unit lets the interpreter's loop be inlined. Calibration calls libc, and stays out of the agent.
set_target_properties(memprof_runahead PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(calibration.cpp thresholds.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(memprof_runahead PRIVATE
  -O2 -fno-exceptions -fno-rtti -fno-sanitize=all -fno-stack-protector -fno-threadsafe-statics
  -U_GLIBCXX_ASSERTIONS -U_FORTIFY_SOURCE)
target_include_directories(memprof_runahead
  PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..
  PRIVATE $<TARGET_PROPERTY:Zydis::Zydis,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(memprof_runahead PRIVATE memprof_warnings)
