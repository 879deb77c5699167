if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(machine jit/machine_a64.cpp)
else()
  set(machine jit/machine_x64.cpp)
endif()

# The prelude is part of the program.
file(READ prelude.scm prelude)
configure_file(prelude.h.in prelude.h @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS prelude.scm)

add_executable(weir-scheme
  coroutines.cpp escapes.cpp evaluator.cpp expander.cpp loader.cpp main.cpp options.cpp
  primitives.cpp printer.cpp reader.cpp runtime.cpp special_forms.cpp stack_pool.cpp to_datum.cpp
  trace.cpp
  jit/calls.cpp jit/inline_primitives.cpp jit/jit.cpp jit/linker.cpp jit/translator.cpp ${machine})
weir_target_defaults(weir-scheme)
target_include_directories(weir-scheme PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(weir-scheme PRIVATE weir::heap weir::asmjit Threads::Threads)
set_target_properties(weir-scheme PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${weir_BINARY_DIR})
