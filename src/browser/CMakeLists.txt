pkg_check_modules(ncurses REQUIRED IMPORTED_TARGET ncursesw)

memprof_module(browser USES c2c render views LIBRARIES PkgConfig::ncurses)
# Its headers define a macro for each of hundreds of common words, such as `lines`.
set_source_files_properties(terminal.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
