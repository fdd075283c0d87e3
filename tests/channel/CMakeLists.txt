memprof_tests(channel
  SOURCES attach_test.cpp ring_test.cpp
  LIBRARIES memprof_capture Threads::Threads)
