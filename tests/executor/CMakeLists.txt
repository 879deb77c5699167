if(NOT WEIR_HAVE_Z3 OR CMAKE_CROSSCOMPILING)
  return()
endif()

weir_add_test(executor SOURCES agreement_test.cpp forms_test.cpp litmus_test.cpp
  replay_test.cpp LIBRARIES weir::testing)

# A stepper runs instructions for the test: the host's natively, and the other under qemu.
function(weir_add_stepper isa processor cpu)
  set(stepper ${CMAKE_CURRENT_BINARY_DIR}/stepper_${isa})
  find_program(WEIR_CXX_${isa} ${processor}-linux-gnu-g++)
  find_program(WEIR_QEMU_${isa} qemu-${processor})
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL processor)
    set(compiler ${CMAKE_CXX_COMPILER})
    set(command "'${stepper}'")
  elseif(WEIR_CXX_${isa} AND WEIR_QEMU_${isa})
    set(compiler ${WEIR_CXX_${isa}} -static)
    set(command "'${WEIR_QEMU_${isa}}' -cpu ${cpu} '${stepper}'")
  endif()
  target_compile_definitions(executor_test PRIVATE WEIR_STEPPER_${isa}="${command}")
  if(command)
    add_custom_command(OUTPUT ${stepper} DEPENDS stepper_${isa}.cpp stepper.h snapshot.h
      COMMAND ${compiler} -std=c++20 -O1 ${CMAKE_CURRENT_SOURCE_DIR}/stepper_${isa}.cpp -o ${stepper})
    target_sources(executor_test PRIVATE ${stepper})
  endif()
endfunction()
weir_add_stepper(x64 x86_64 max)
weir_add_stepper(a64 aarch64 neoverse-n1)
