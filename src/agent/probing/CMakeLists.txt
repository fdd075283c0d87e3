target_sources(memprof_agent PRIVATE
  address_map.cpp
  alternate_stack.cpp
  burst.cpp
  call_chain.cpp
  decoder_library.cpp
  delivery.cpp
  dispositions.cpp
  go_runtime.cpp
  interrupted_calls.cpp
  signal_frame.cpp
  signal_hooks.cpp
  stolen_signals.cpp
  tick_gate.cpp
  ticks.cpp
  tracer.cpp)
target_link_libraries(memprof_agent PRIVATE memprof_runahead)
target_compile_definitions(memprof_agent PRIVATE
  MEMPROF_ZYDIS_PATH="$<TARGET_SONAME_FILE:Zydis::Zydis>")
