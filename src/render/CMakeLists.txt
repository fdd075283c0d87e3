memprof_module(render
  SOURCES csv.cpp json.cpp plain_cell.cpp render.cpp shorten.cpp text.cpp text_grid.cpp
  USES table
  LIBRARIES nlohmann_json::nlohmann_json)
