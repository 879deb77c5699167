weir_add_test(policy SOURCES policy_test.cpp low_pause_policy_test.cpp LIBRARIES weir::heap)
