weir_add_test(policy SOURCES policy_test.cpp replay_test.cpp LIBRARIES weir::heap)
target_compile_definitions(policy_test PRIVATE
  WEIR_RECORDINGS="${CMAKE_CURRENT_SOURCE_DIR}/recordings")
