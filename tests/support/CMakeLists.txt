# An object library, so that its operator new is always linked.
add_library(weir_failing_new OBJECT failing_new.cpp)
weir_target_defaults(weir_failing_new)
