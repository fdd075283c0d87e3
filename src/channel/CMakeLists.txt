memprof_module(channel
  SOURCES code_scan.cpp shared_segment.cpp socket_listener.cpp
  USES abi freestanding host
  LIBRARIES Threads::Threads)
