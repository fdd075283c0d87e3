memprof_module(base
  SOURCES bytes.cpp cpu_list.cpp descriptor.cpp draft_file.cpp error.cpp huge_vector.cpp
    parallel.cpp printable.cpp
    text.cpp text_width.cpp
  LIBRARIES Threads::Threads utf8cpp)
