memprof_module(channel
  SOURCES shared_segment.cpp
  USES abi freestanding host
  LIBRARIES Threads::Threads)
