memprof_module(host
  SOURCES
    child_process.cpp
    cpu_identity.cpp
    perf_syscalls.cpp
    processes.cpp
    signal_watch.cpp
    system_files.cpp
    thread_memory.cpp
  USES abi)
