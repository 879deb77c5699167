# Runs examples/hotspot in a real JVM. Without a JDK, the tests are skipped.
if(NOT TARGET weir-hotspot-compiler)
  return()
endif()

function(weir_add_jvm_test name)
  add_test(NAME HotSpot.${name} COMMAND ${ARGN})
  set_tests_properties(HotSpot.${name} PROPERTIES LABELS hotspot SKIP_RETURN_CODE 77 TIMEOUT 600
    ENVIRONMENT WEIR_HOTSPOT_COMPILER=$<TARGET_FILE:weir-hotspot-compiler>)
endfunction()

set(run ${weir_SOURCE_DIR}/examples/hotspot/run)
foreach(collector G1 Serial Parallel)
  set(jvm ${run} -XX:+Use${collector}GC)
  weir_add_jvm_test(${collector} ${jvm})
  weir_add_jvm_test(${collector}CompactHeaders ${jvm} -XX:+UseCompactObjectHeaders)
endforeach()

weir_add_jvm_test(G1WideReferences ${run} -XX:-UseCompressedOops)
weir_add_jvm_test(G1ShiftedReferencesLargeRegions
  ${run} -XX:HeapBaseMinAddress=8g -XX:G1HeapRegionSize=2m)
weir_add_jvm_test(SerialHeapBasedReferencesWideAlignment
  ${run} -XX:+UseSerialGC -XX:HeapBaseMinAddress=100g -XX:ObjectAlignmentInBytes=16)
# JDK 17 has one card size, and ignores the option.
weir_add_jvm_test(G1SmallCards ${run} -XX:+IgnoreUnrecognizedVMOptions -XX:GCCardSizeInBytes=128)

# The same runs as G1 and G1WideReferences, with one barrier left out.
set(expect_objection ${CMAKE_CURRENT_SOURCE_DIR}/expect-objection)
weir_add_jvm_test(VerifierCatchesMissingPreBarrier ${expect_objection}
  "points to dead obj" ${run} -Domit=pre -Dcycles=200)
weir_add_jvm_test(VerifierCatchesMissingPostBarrier ${expect_objection}
  "Missing rem set entry" ${run} -Domit=post -Dcycles=200 -XX:-UseCompressedOops)
