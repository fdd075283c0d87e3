# The backends, best first. Each row names a file of backends/.
set(backends
  intel
  amd_ibs
  arm_spe
  power
  probe
  timer)

list(TRANSFORM backends REPLACE ".+" "backends/\\0.cpp" OUTPUT_VARIABLE backend_sources)
foreach(name IN LISTS backends)
  string(APPEND backend_declarations "const Backend& ${name}_backend();\n")
  string(APPEND backend_addresses "&${name}_backend(), ")
endforeach()
configure_file(all_backends.cpp.in all_backends.cpp @ONLY)

memprof_module(backend
  SOURCES
    ${backend_sources} ${CMAKE_CURRENT_BINARY_DIR}/all_backends.cpp
    causes.cpp choice.cpp documents.cpp refusal.cpp
    machine/machine.cpp
    planning/injection.cpp planning/plan_builder.cpp
    planning/selection.cpp planning/trial.cpp
  USES pmu table)
