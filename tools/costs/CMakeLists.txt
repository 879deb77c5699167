add_library(weir_costs STATIC cases.cpp rig.cpp)
weir_target_defaults(weir_costs)
target_link_libraries(weir_costs PUBLIC weir_host_emitter)
