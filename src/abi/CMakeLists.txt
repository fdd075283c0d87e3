memprof_module(abi
  SOURCES data_source.cpp sample.cpp task_records.cpp trace_records.cpp
  USES base)
