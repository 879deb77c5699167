weir_add_library(heap names.cpp)
target_link_libraries(weir_heap PUBLIC weir::config Threads::Threads)
