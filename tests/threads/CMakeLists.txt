add_library(shared_graph STATIC rounds.cpp shared_graph.cpp)
weir_target_defaults(shared_graph)
target_link_libraries(shared_graph PUBLIC function_builder)

weir_add_test(threads SOURCES interrupt_test.cpp shared_graph_test.cpp LIBRARIES shared_graph)

add_executable(soak soak.cpp)
weir_target_defaults(soak)
target_link_libraries(soak PRIVATE shared_graph)
add_test(NAME soak COMMAND soak 2)
set_tests_properties(soak PROPERTIES LABELS soak TIMEOUT 600)
