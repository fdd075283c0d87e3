memprof_module(capture
  USES channel backend perfdata symbols decode heap
  LIBRARIES Threads::Threads)

if(TARGET memprof_runahead)
  target_link_libraries(memprof_capture PRIVATE memprof_runahead)
  set_source_files_properties(agents/calibration.cpp PROPERTIES
    COMPILE_DEFINITIONS MEMPROF_HAS_PROBE SKIP_UNITY_BUILD_INCLUSION ON)
endif()
