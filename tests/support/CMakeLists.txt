# An object library, so that its operator new is always linked.
add_library(weir_failing_new OBJECT failing_new.cpp)
weir_target_defaults(weir_failing_new)
if(WEIR_SANITIZE MATCHES thread AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  # Linked as C++, ThreadSanitizer brings an operator new that cannot be replaced. It still sees malloc.
  target_link_options(weir_failing_new INTERFACE --driver-mode=gcc)
  target_link_libraries(weir_failing_new INTERFACE stdc++ m)
endif()
