memprof_module(table SOURCES table.cpp USES base)
