# From the user's IR to lowered IR. orc/ adds the plugin to this library.
weir_add_library(llvm exit_call.cpp frame_marks.cpp)
target_link_libraries(weir_llvm PUBLIC weir::emit weir::libLLVM)
