target_link_libraries(weir_llvm PUBLIC weir::heap)
