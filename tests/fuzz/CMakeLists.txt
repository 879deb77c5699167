add_custom_target(fuzzers)

# The program <name>_fuzzer, from <name>_fuzzer.cpp, with its SEEDS copied to <name>_seeds/.
# Without libFuzzer it is a test that replays the seeds.
function(weir_add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LIBRARIES;SEEDS")
  add_executable(${name}_fuzzer ${name}_fuzzer.cpp)
  weir_target_defaults(${name}_fuzzer)
  target_link_libraries(${name}_fuzzer PRIVATE ${arg_LIBRARIES})
  add_dependencies(fuzzers ${name}_fuzzer)
  file(COPY ${arg_SEEDS} DESTINATION ${name}_seeds)
  if(WEIR_FUZZ)
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(${name}_fuzzer PRIVATE replay.cpp)
    add_test(NAME Fuzz.${name}_seeds COMMAND ${name}_fuzzer ${name}_seeds)
  endif()
endfunction()

file(GLOB dump_fixtures ../dump/fixtures/*.rawheap ../dump/fixtures/*.heapsnapshot)
weir_add_fuzzer(rawheap LIBRARIES weir_dump_reader SEEDS ${dump_fixtures})

weir_add_fuzzer(config LIBRARIES weir::config SEEDS ../config/fixtures/)
