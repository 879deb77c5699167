# These libraries are optimised, unlike test bodies, since their speed decides how much a run covers.
add_library(function_builder STATIC function_builder.cpp)
weir_target_defaults(function_builder)
target_link_libraries(function_builder PUBLIC weir::heap weir_host_emitter)

add_library(heap_model STATIC
  audit.cpp generator.cpp graph.cpp machine.cpp objects.cpp path.cpp scenario.cpp seeds.cpp
  tails.cpp words.cpp)
weir_target_defaults(heap_model)
target_link_libraries(heap_model PUBLIC function_builder)

weir_add_test(model SOURCES emitted_test.cpp model_test.cpp LIBRARIES heap_model)

add_subdirectory(stacks)
