# Not installed, and built only for a target that links it.
add_library(weir_host_emitter STATIC EXCLUDE_FROM_ALL host_emitter.cpp)
weir_target_defaults(weir_host_emitter)
target_link_libraries(weir_host_emitter PUBLIC weir::emit
  PRIVATE $<TARGET_NAME_IF_EXISTS:weir_asmjit> $<TARGET_NAME_IF_EXISTS:weir_xbyak>)
target_compile_definitions(weir_host_emitter PUBLIC
  WEIR_HAS_ASMJIT=$<TARGET_EXISTS:weir_asmjit> WEIR_HAS_XBYAK=$<TARGET_EXISTS:weir_xbyak>)
