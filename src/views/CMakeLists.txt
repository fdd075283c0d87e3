memprof_module(views EXCEPT "^(c2c|diff)/" USES caveats c2c LIBRARIES tsl::robin_map)

# These two are large enough to be built apart.
add_subdirectory(c2c)
add_subdirectory(diff)
