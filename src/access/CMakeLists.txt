memprof_module(access USES decode heap perfdata symbols timeline types)
