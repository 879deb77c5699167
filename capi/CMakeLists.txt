# libweir.so, as weir::c. capi/emitting.h says why the assembler depends on the machine.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(assembler xbyak)
else()
  set(assembler asmjit)
endif()
if(NOT TARGET weir_${assembler})
  message(FATAL_ERROR "The C API needs ${assembler}: install it, or set WEIR_BUILD_C_API=OFF")
endif()

add_library(weir_c SHARED code.cpp code_space.cpp config.cpp constants.cpp dump.cpp
  fragment.cpp fragment_links.cpp fragment_unwind.cpp frame_layout.cpp handles.cpp heap.cpp
  heap_options.cpp listener.cpp mutator.cpp objects.cpp private.cpp roots.cpp slots.cpp
  stack_frames.cpp stacks.cpp status.cpp types.cpp weak.cpp)
add_library(weir::c ALIAS weir_c)
weir_target_defaults(weir_c)
weir_public_headers(weir_c)
target_link_libraries(weir_c PRIVATE weir::heap weir::${assembler})
target_compile_definitions(weir_c PRIVATE WEIR_VERSION="${weir_VERSION}")
# weir_call_runtime is in weir::heap, and nothing here calls it.
target_link_options(weir_c PRIVATE LINKER:--undefined=weir_call_runtime
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(weir_c PROPERTIES
  OUTPUT_NAME weir EXPORT_NAME c VERSION ${weir_VERSION} SOVERSION 0
  INTERFACE_COMPILE_FEATURES "" LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# libweir-llvm.so, as weir::c_llvm. It is apart so that libweir.so needs no LLVM.
if(TARGET weir_llvm)
  add_library(weir_c_llvm SHARED llvm.cpp)
  add_library(weir::c_llvm ALIAS weir_c_llvm)
  weir_target_defaults(weir_c_llvm)
  target_link_libraries(weir_c_llvm PUBLIC weir::c weir::libLLVM PRIVATE weir::llvm)
  target_compile_definitions(weir_c_llvm PRIVATE WEIR_VERSION="${weir_VERSION}")
  target_link_options(weir_c_llvm PRIVATE LINKER:--no-undefined
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/llvm_exports.map)
  set_target_properties(weir_c_llvm PROPERTIES
    OUTPUT_NAME weir-llvm EXPORT_NAME c_llvm VERSION ${weir_VERSION} SOVERSION 0 INSTALL_RPATH $ORIGIN
    INTERFACE_COMPILE_FEATURES "" LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/llvm_exports.map)
endif()
