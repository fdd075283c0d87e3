memprof_module(table SOURCES present.cpp table.cpp USES base)
