add_library(stack_machine STATIC
  audit.cpp frame.cpp heap_steps.cpp machine.cpp stack_steps.cpp)
weir_target_defaults(stack_machine)
target_link_libraries(stack_machine PUBLIC heap_model)

weir_add_test(stack_model SOURCES stack_model_test.cpp LIBRARIES stack_machine)
