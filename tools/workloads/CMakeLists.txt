add_library(weir_workloads STATIC
  compiled.cpp decimals.cpp interpreted.cpp pause_log.cpp report.cpp runner.cpp schema.cpp
  stepped_trees.cpp timeline.cpp tree_functions.cpp writer.cpp)
weir_target_defaults(weir_workloads)
target_link_libraries(weir_workloads PUBLIC weir::heap weir_host_emitter PRIVATE weir_cli fmt::fmt)
weir_compile_alone(weir_workloads interpreted.cpp)
