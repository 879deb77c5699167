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
  target_sources(weir_testing PRIVATE without_z3.cpp)
  return()
endif()
set(z3_include ${Z3_INCLUDE_DIR})
target_link_libraries(weir_testing PRIVATE ${Z3_LIBRARY})

# ---- Terms, the specification and the comparison
weir_add_prover_part(weir_terms
  terms/evaluate.cpp terms/pool.cpp terms/solver.cpp terms/term.cpp terms/z3_solver.cpp)
weir_add_prover_part(weir_specification spec/specification.cpp)
weir_add_prover_part(weir_comparison
  compare/code_run.cpp compare/code_run_calls.cpp compare/code_run_end.cpp
  compare/interpretation.cpp compare/layout.cpp compare/memory.cpp compare/order_rules.cpp
  compare/path.cpp compare/problem.cpp compare/prove.cpp compare/refutation.cpp
  compare/reloads.cpp compare/scenario.cpp compare/scenario_objects.cpp compare/scenario_slots.cpp
  compare/stack.cpp prover.cpp subject.cpp)

# ---- The executors, and what is built on the prover
weir_add_prover_part(weir_executor
  machine/a64_decode.cpp machine/a64_integer.cpp machine/a64_memory.cpp machine/executor.cpp
  machine/instruction.cpp machine/x64_decode.cpp machine/x64_integer.cpp machine/x64_vectors.cpp)
weir_add_prover_part(weir_prover_uses
  examples.cpp replay.cpp stand_in_entries.cpp suite.cpp
  order/herd_syntax.cpp order/litmus.cpp order/recorder.cpp)
