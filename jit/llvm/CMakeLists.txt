# From the user's IR to lowered IR; start with lower.cpp. orc/ adds the plugin to this library.
weir_add_library(llvm
  check_calls.cpp check_references.cpp constants.cpp exit_call.cpp expansion.cpp exposure.cpp flow.cpp
  frame_marks.cpp inference.cpp lower.cpp normalize.cpp op_writer.cpp operation_ops.cpp prepare.cpp
  recorder.cpp references.cpp thread_flow.cpp vocabulary.cpp whole_bits.cpp)
target_link_libraries(weir_llvm PUBLIC weir::emit weir::libLLVM)
