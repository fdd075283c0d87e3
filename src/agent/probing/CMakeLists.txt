target_sources(memprof_agent PRIVATE
  address_map.cpp
  burst.cpp
  decoder_library.cpp
  signals/alternate_stack.cpp
  signals/call_number.cpp
  signals/delivery.cpp
  signals/dispositions.cpp
  signals/go_runtime.cpp
  signals/interrupted_calls.cpp
  signals/signal_hooks.cpp
  signals/stolen_signals.cpp
  tick_gate.cpp
  tick_stack.cpp
  ticks.cpp
  tracer.cpp)
target_link_libraries(memprof_agent PRIVATE memprof_runahead)
target_compile_definitions(memprof_agent PRIVATE MEMPROF_ZYDIS_PATH="${ZYDIS_SONAME_FILE}")
