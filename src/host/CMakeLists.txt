memprof_module(host
  SOURCES
    child_process.cpp
    cpu_identity.cpp
    descriptor_limit.cpp
    perf_syscalls.cpp
    signal_watch.cpp
    soc_identity.cpp
    system_files.cpp
  USES abi)
