memprof_module(host
  SOURCES
    perf_syscalls.cpp
  USES abi)
