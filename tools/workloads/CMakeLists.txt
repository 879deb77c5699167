add_library(weir_host_code STATIC host_code.cpp)
weir_target_defaults(weir_host_code)
target_link_libraries(weir_host_code PUBLIC weir::emit PRIVATE weir::asmjit)
if(TARGET weir::xbyak)
  target_link_libraries(weir_host_code PRIVATE weir::xbyak)
  target_compile_definitions(weir_host_code PUBLIC WEIR_WITH_XBYAK)
endif()

add_library(weir_workloads STATIC
  compiled.cpp interpreted.cpp report.cpp runner.cpp schema.cpp timeline.cpp tree_functions.cpp
  writer.cpp)
weir_target_defaults(weir_workloads)
target_link_libraries(weir_workloads PUBLIC weir::heap weir_host_code PRIVATE weir_cli fmt::fmt)
