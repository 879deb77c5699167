# Finds LLVM's headers and shared library, for Weir's build and for the installed package.
#
# LLVM's own package is not used: it matches one version at a time, searches for libraries that the
# shared one does not need, and fails in a project that has not enabled C.

function(_weir_llvm_major result include_dir)
  file(STRINGS ${include_dir}/llvm/Config/llvm-config.h line REGEX "define LLVM_VERSION_MAJOR ")
  string(REGEX MATCH "[0-9]+" major "${line}")
  set(${result} ${major} PARENT_SCOPE)
endfunction()

function(_weir_validate_llvm is_valid include_dir)
  _weir_llvm_major(major ${include_dir})
  if(NOT major IN_LIST majors)
    set(${is_valid} FALSE PARENT_SCOPE)
  endif()
endfunction()

# Defines weir::libLLVM and WEIR_LLVM_MAJOR, if one of the major versions given is there. It takes
# the LLVM under LLVM_ROOT, or the one that the project has found, before the system's.
function(weir_find_llvm)
  set(majors ${ARGN})
  list(TRANSFORM majors REPLACE ".+" "/usr/lib/llvm-\\0" OUTPUT_VARIABLE debian_roots)
  find_path(WEIR_LLVM_INCLUDE_DIR llvm/Config/llvm-config.h VALIDATOR _weir_validate_llvm
    HINTS ${LLVM_ROOT} ${LLVM_INCLUDE_DIRS} PATHS ${debian_roots} PATH_SUFFIXES include)
  if(NOT EXISTS ${WEIR_LLVM_INCLUDE_DIR}/llvm/Config/llvm-config.h)
    return()
  endif()
  _weir_llvm_major(major ${WEIR_LLVM_INCLUDE_DIR})
  find_library(WEIR_LLVM_LIBRARY LLVM-${major} HINTS ${WEIR_LLVM_INCLUDE_DIR}/../lib)
  if(NOT WEIR_LLVM_LIBRARY)
    return()
  endif()

  set(WEIR_LLVM_MAJOR ${major} PARENT_SCOPE)
  if(NOT TARGET weir::libLLVM)
    add_library(weir::libLLVM UNKNOWN IMPORTED)
    set_target_properties(weir::libLLVM PROPERTIES
      IMPORTED_LOCATION ${WEIR_LLVM_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${WEIR_LLVM_INCLUDE_DIR})
  endif()
endfunction()
