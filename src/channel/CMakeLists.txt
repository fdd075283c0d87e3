memprof_module(channel
  SOURCES scan_server.cpp shared_segment.cpp socket_listener.cpp wakeup_relay.cpp
  USES abi freestanding
  LIBRARIES Threads::Threads)
