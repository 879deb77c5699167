weir_add_library(emit
  allocation.cpp barriers.cpp builder.cpp bulk.cpp catalogue.cpp code_map.cpp emitter.cpp
  fact_checks.cpp frames.cpp slots.cpp thunks.cpp types.cpp values.cpp)
target_link_libraries(weir_emit PUBLIC weir::config)
