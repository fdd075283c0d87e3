memprof_module(channel
  SOURCES bell.cpp door.cpp hub.cpp
  USES abi
  LIBRARIES Threads::Threads)
