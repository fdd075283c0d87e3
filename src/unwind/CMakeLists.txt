# The agent compiles frame_section.cpp and frame_rule.cpp too, with its own options.
memprof_module(unwind USES base abi)
