memprof_module(views EXCEPT "^(advice|c2c|diff)/" USES caveats advice LIBRARIES tsl::robin_map)

# These are large enough to be built apart.
add_subdirectory(advice)
add_subdirectory(c2c)
add_subdirectory(diff)
