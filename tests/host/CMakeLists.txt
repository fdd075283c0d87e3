memprof_tests(host
  SOURCES
    cpu_identity_test.cpp
    soc_identity_test.cpp
    system_files_test.cpp
  LIBRARIES memprof_host)
