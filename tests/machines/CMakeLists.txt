add_library(test_machines STATIC machines.cpp)
target_link_libraries(test_machines PUBLIC test_support)
