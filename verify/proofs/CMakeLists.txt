# The prover. Its parts are archive members of their own in weir::testing, so a program that proves
# nothing links without Z3.
function(weir_add_prover_part name)
  add_library(${name} OBJECT ${ARGN})
  weir_target_defaults(${name})
  weir_public_headers(${name})
  target_include_directories(${name} SYSTEM PRIVATE ${CAPSTONE_INCLUDE_DIR} ${z3_include})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_sources(weir_testing PRIVATE $<TARGET_OBJECTS:${name}>)
endfunction()

if(NOT WEIR_HAVE_Z3)
  return()
endif()
set(z3_include ${Z3_INCLUDE_DIR})
target_link_libraries(weir_testing PRIVATE ${Z3_LIBRARY})

# ---- Terms, the specification and the comparison
weir_add_prover_part(weir_terms terms/evaluate.cpp terms/term.cpp)

# ---- The executors, and what is built on the prover
weir_add_prover_part(weir_executor
  machine/a64_decode.cpp machine/a64_integer.cpp machine/a64_memory.cpp machine/executor.cpp
  machine/instruction.cpp machine/x64_decode.cpp machine/x64_integer.cpp machine/x64_vectors.cpp)
