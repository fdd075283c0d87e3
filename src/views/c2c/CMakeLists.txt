memprof_module(c2c
  SOURCES
    collecting/activity.cpp collecting/evidence.cpp collecting/gather.cpp
    collecting/line_finder.cpp collecting/packed_samples.cpp collecting/run_summary.cpp
    judging/advice.cpp judging/handovers.cpp judging/judgement.cpp judging/line_details.cpp
    judging/screening.cpp
    presenting/document.cpp presenting/line_tables.cpp presenting/line_text.cpp
    presenting/statistics.cpp
    contention.cpp
  USES caveats)
