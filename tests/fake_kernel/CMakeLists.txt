add_library(test_fake_kernel STATIC
  driver_rules.cpp
  fake_kernel.cpp
  fake_machine.cpp
  fake_ring.cpp
  hardware_samples.cpp
  open_rules.cpp
  program_run.cpp)
target_link_libraries(test_fake_kernel PUBLIC test_machines memprof_pmu)
