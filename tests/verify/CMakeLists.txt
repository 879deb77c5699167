if(NOT TARGET weir::testing)
  return()
endif()

weir_add_test(verify SOURCES checker_test.cpp verify_test.cpp LIBRARIES weir::testing weir::asmjit)
target_compile_definitions(verify_test PRIVATE WEIR_FIXTURES="${weir_SOURCE_DIR}/tests/config/fixtures")

# The two commands: each test is a name, a pattern for the output, and the arguments.
function(weir_command_test name pattern)
  add_test(NAME Command.${name} COMMAND weir ${ARGN})
  set_tests_properties(Command.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${pattern}" LABELS verify)
endfunction()

weir_command_test(VerifyPrintsJson [["cases": 300,.*"mismatches": 0,.*"exits_missed": ..,]]
  verify --barrier g1-lean --refs nanbox --cases 300 --seed 7 --json)
weir_command_test(VerifyListsExits [[taken +store \(card-cond, asmjit\): not card dirty]]
  verify --barrier card-cond --cases 3000 --exits)
weir_command_test(EmitAnnotates [[shift 20.*dmb ish]] emit store --barrier g1 --isa a64)
# A stored config, since a default heap's card base depends on where its table could be mapped.
weir_command_test(EmitPrintsJson [["hot_instructions": 5,.*"clobbers": \["r10"]]
  emit store --config ${weir_SOURCE_DIR}/tests/config/fixtures/jdk17-Serial.txt --isa x64 --format json)
weir_command_test(EmitTakesFacts [["hot_instructions": 1,]] emit store --facts fresh,non-null --format json)
weir_command_test(EmitLists [[store-check +whether]] emit --list)
weir_command_test(EmitRefusesAnUnknownStub [[unknown stub 'stor']] emit stor)
weir_command_test(EmitRefusesXbyakForAArch64 [[xbyak emits only for x64]]
  emit store --isa a64 --assembler xbyak)
