memprof_module(host
  SOURCES
    child_process.cpp
    cpu_identity.cpp
    descriptor_limit.cpp
    page_nodes.cpp
    perf_syscalls.cpp
    processes.cpp
    signal_watch.cpp
    soc_identity.cpp
    system_files.cpp
    thread_memory.cpp
  USES abi)
