target_sources(memprof_agent PRIVATE
  address_map.cpp
  alternate_stack.cpp
  burst.cpp
  call_chain.cpp
  delivery.cpp
  dispositions.cpp
  go_runtime.cpp
  interrupted_calls.cpp
  maps_file.cpp
  signal_hooks.cpp
  tick_gate.cpp
  ticks.cpp)
target_link_libraries(memprof_agent PRIVATE memprof_runahead)
target_compile_definitions(memprof_agent PRIVATE
  MEMPROF_ZYDIS_SONAME="$<TARGET_SONAME_FILE_NAME:Zydis::Zydis>")
