weir_add_library(emit
  allocation.cpp barriers.cpp builder.cpp bulk.cpp catalogue.cpp code_map.cpp emitter.cpp
  fact_checks.cpp frames.cpp link_map.cpp slots.cpp thunks.cpp types.cpp values.cpp
  weak_constants.cpp)
target_link_libraries(weir_emit PUBLIC weir::config)

# WEIR_INLINE_CALLEES inlines every function that it can see. In a unity file those include the cold
# ones of the other sources, which makes emitting a store slower.
weir_compile_alone(weir_emit barriers.cpp slots.cpp)
