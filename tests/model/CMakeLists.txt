# These two are optimised, unlike test bodies, since their speed decides how much a run covers.
add_library(host_emitter STATIC host_emitter.cpp)
weir_target_defaults(host_emitter)
target_link_libraries(host_emitter PUBLIC weir::heap weir::asmjit)
if(TARGET weir::xbyak)
  target_link_libraries(host_emitter PRIVATE weir::xbyak)
  target_compile_definitions(host_emitter PRIVATE WEIR_TEST_XBYAK)
endif()

add_library(heap_model STATIC
  audit.cpp generator.cpp graph.cpp machine.cpp objects.cpp path.cpp scenario.cpp)
weir_target_defaults(heap_model)
target_link_libraries(heap_model PUBLIC host_emitter)

weir_add_test(model SOURCES emitted_test.cpp model_test.cpp LIBRARIES heap_model)
