target_sources(weir_emit PRIVATE a64/calls.cpp a64/selector.cpp x64/calls.cpp x64/selector.cpp
  x64/vector_state.cpp)
add_subdirectory(code)
add_subdirectory(host)

if(TARGET asmjit::asmjit)
  weir_add_library(asmjit asmjit/a64_encoder.cpp asmjit/encoder.cpp asmjit/owning_emitter.cpp
    asmjit/x64_encoder.cpp)
  target_sources(weir_asmjit PRIVATE asmjit/compilation.cpp asmjit/compiler_backend.cpp
    asmjit/compiler_emitter.cpp asmjit/compiler_frame.cpp asmjit/compiler_liveness.cpp
    asmjit/compiler_safepoints.cpp asmjit/compiler_unwind.cpp)
  target_link_libraries(weir_asmjit PUBLIC weir::emit asmjit::asmjit)
endif()

if(TARGET xbyak::xbyak)
  weir_add_library(xbyak xbyak/encoder.cpp xbyak/owning_emitter.cpp)
  target_link_libraries(weir_xbyak PUBLIC weir::emit xbyak::xbyak)
endif()

if(TARGET weir::libLLVM)
  add_subdirectory(llvm)
endif()
