memprof_module(c2c
  SOURCES
    line_finder.cpp
  USES report)
