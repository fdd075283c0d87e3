memprof_module(host
  SOURCES
    cpu_identity.cpp
    perf_syscalls.cpp
    soc_identity.cpp
    system_files.cpp
  USES abi)
