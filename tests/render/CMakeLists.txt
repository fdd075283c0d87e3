memprof_tests(render SOURCES render_test.cpp LIBRARIES memprof_render)
