weir_add_library(emit ${weir_SOURCE_DIR}/jit/code/code.cpp)
target_link_libraries(weir_emit PUBLIC weir::config)
