# Runs COMMAND on INPUT, and checks both its status and its output. CTest checks only one of them.
if(NOT INPUT)
  set(INPUT /dev/null)
endif()
execute_process(COMMAND ${COMMAND} INPUT_FILE ${INPUT} OUTPUT_VARIABLE output ECHO_OUTPUT_VARIABLE
  COMMAND_ERROR_IS_FATAL ANY)
if(PRINTS AND NOT output MATCHES "${PRINTS}")
  message(FATAL_ERROR "the output does not match:\n${PRINTS}")
endif()
