# From an object file to the heap. It is part of weir::llvm, and a unity file of its own.
add_library(weir_orc OBJECT attach.cpp linked_object.cpp plugin.cpp statepoints.cpp unwind_frames.cpp)
weir_target_defaults(weir_orc)
target_link_libraries(weir_orc PRIVATE weir::config weir::libLLVM)
set_target_properties(weir_orc PROPERTIES POSITION_INDEPENDENT_CODE ON)
# libweir-llvm.so takes the rest without this file, and so without the heap.
weir_compile_alone(weir_orc attach.cpp)

target_sources(weir_llvm PRIVATE $<TARGET_OBJECTS:weir_orc>)
target_link_libraries(weir_llvm PUBLIC weir::heap)
# At -O1, g++ 12 takes the operator new of LLVM's values for a mismatch.
target_compile_options(weir_llvm PRIVATE -Wno-mismatched-new-delete)
