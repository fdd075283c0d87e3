memprof_module(channel
  SOURCES bell.cpp door.cpp examiner.cpp hub.cpp
  USES abi
  LIBRARIES Threads::Threads)
