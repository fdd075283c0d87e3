memprof_tests(channel
  SOURCES attach_test.cpp ring_test.cpp
  LIBRARIES memprof_capture Threads::Threads)
target_include_directories(channel_tests PRIVATE ${PROJECT_SOURCE_DIR}/src/capture)
