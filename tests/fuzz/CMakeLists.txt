if(NOT MEMPROF_FUZZ)
  return()
endif()

function(memprof_fuzzer name)
  add_executable(${name}_fuzzer ${name}_fuzzer.cpp)
  target_link_libraries(${name}_fuzzer PRIVATE ${ARGN} memprof_warnings)
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
endfunction()

memprof_fuzzer(perfdata memprof_diff memprof_views memprof_render typed_program)
memprof_fuzzer(unwind memprof_unwind)
memprof_fuzzer(spe memprof_decode)
memprof_fuzzer(jit memprof_symbols memprof_timeline)
memprof_fuzzer(event_string memprof_pmu test_machines)
memprof_fuzzer(debug_files memprof_symbols test_support)

add_executable(write_seeds write_seeds.cpp)
target_link_libraries(write_seeds PRIVATE typed_program memprof_warnings)
