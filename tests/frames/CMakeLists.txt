weir_add_test(frames
  SOURCES access_test.cpp ambiguous_test.cpp
    compiler_listing_test.cpp compiler_programs_test.cpp compiler_test.cpp
    fixture.cpp interrupt_test.cpp misuse_test.cpp subtype_test.cpp tail_test.cpp unwind_test.cpp
    walk_test.cpp weak_operations_test.cpp
  LIBRARIES weir::asmjit weir::heap weir::testing weir_failing_new weir_host_emitter
    Threads::Threads)
weir_add_test(deep_frames
  SOURCES deep_walk_test.cpp fixture.cpp LIBRARIES weir::asmjit weir::heap weir_host_emitter)
weir_add_test(code
  SOURCES code_memory_test.cpp code_space_test.cpp code_test.cpp fixture.cpp many_blocks_test.cpp
    method_jit_test.cpp patch_test.cpp
  LIBRARIES weir::asmjit weir::heap weir_failing_new weir_host_emitter Threads::Threads)
target_link_options(code_test PRIVATE LINKER:--wrap=__register_frame_info
  LINKER:--wrap=__register_frame_info_table LINKER:--wrap=__deregister_frame_info)
weir_add_test(signal_frames
  SOURCES every_instruction_test.cpp fixture.cpp probe_test.cpp stepper.cpp
  LIBRARIES weir::asmjit weir::heap weir_host_emitter)
weir_add_test(calls
  SOURCES arguments_test.cpp compiler_arguments_test.cpp fixture.cpp stepper.cpp
  LIBRARIES weir::asmjit weir::heap weir_host_emitter)
weir_add_test(compiler_stacks
  SOURCES compiler_deoptimize_test.cpp compiler_landing_test.cpp compiler_misuse_test.cpp
    compiler_stacks_fixture.cpp compiler_switch_test.cpp compiler_walk_test.cpp fixture.cpp
  LIBRARIES weir::asmjit weir::heap weir_host_emitter Threads::Threads)
set(unwinding_tests calls_test code_test frames_test signal_frames_test)

# A program of its own, since libweir.so has its own copy of the library.
if(TARGET weir::c)
  weir_add_test(fragment_frames
    SOURCES fragment_unwind_test.cpp loaded_fragment_unwind_test.cpp stepper.cpp LIBRARIES weir::c)
  list(APPEND unwinding_tests fragment_frames_test)
endif()

# The same tests with LLVM's libunwind in libgcc's place. A sanitizer's runtime must be loaded first.
find_library(WEIR_LLVM_LIBUNWIND libunwind.so.1)
if(WEIR_LLVM_LIBUNWIND AND NOT WEIR_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  foreach(program ${unwinding_tests})
    add_test(NAME LlvmLibunwind.${program} COMMAND ${program} --gtest_filter=*Unwind*:Every*)
    set_tests_properties(LlvmLibunwind.${program} PROPERTIES LABELS frames TIMEOUT 600
      ENVIRONMENT "LD_PRELOAD=${WEIR_LLVM_LIBUNWIND};WEIR_TEST_LLVM_LIBUNWIND=1")
  endforeach()
endif()

# Linked with libweir.so too, since two copies of the library must share one file.
weir_add_test(jitdump SOURCES jitdump_test.cpp LIBRARIES weir::emit weir_failing_new Threads::Threads)
if(TARGET weir::c AND TARGET jitdump_test)
  target_link_libraries(jitdump_test PRIVATE weir::c)
  target_compile_definitions(jitdump_test PRIVATE WEIR_TEST_HAS_C_API)
endif()

# The real gdb breaks in a function whose neighbours come and go, and walks up from C++ through it.
find_program(WEIR_GDB gdb)
if(WEIR_GDB AND NOT WEIR_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  add_executable(debuggee debuggee.cpp)
  weir_target_defaults(debuggee)
  target_compile_options(debuggee PRIVATE -O0)
  target_link_libraries(debuggee PRIVATE weir::heap weir_host_emitter)
  add_test(NAME Gdb.SeesThroughACodeSpace
    COMMAND ${WEIR_GDB} -nx -batch -ex "break first_are_loaded" -ex run -ex "break function_3"
      -ex continue -ex "break called_by_emitted_code" -ex continue -ex backtrace
      -ex "info address function_1" $<TARGET_FILE:debuggee>)
  set_tests_properties(Gdb.SeesThroughACodeSpace PROPERTIES LABELS frames TIMEOUT 600
    SKIP_REGULAR_EXPRESSION "ptrace: Operation not permitted"
    PASS_REGULAR_EXPRESSION "Breakpoint 2, .* in function_3 .*#1 .* in weir_thunk_exit_trampoline \
.*#2 .* in function_3 .* in main .*No symbol \"function_1\"")
endif()
