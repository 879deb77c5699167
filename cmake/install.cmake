# The installed package: CMake components, pkg-config for the C API, and a .deb.
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/weir)

# One export file a component, so that a consumer loads only the dependencies of those that it uses.
foreach(component config heap emit asmjit xbyak testing c)
  if(TARGET weir_${component})
    install(TARGETS weir_${component} EXPORT weir-${component})
    install(EXPORT weir-${component} NAMESPACE weir:: DESTINATION ${package_dir})
  endif()
endforeach()
install(DIRECTORY include/weir TYPE INCLUDE)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md TYPE DOC)
if(TARGET weir)
  install(TARGETS weir)
endif()

configure_file(cmake/weirConfig.cmake.in weirConfig.cmake @ONLY)
write_basic_package_version_file(weirConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${weir_BINARY_DIR}/weirConfig.cmake ${weir_BINARY_DIR}/weirConfigVersion.cmake
  DESTINATION ${package_dir})

if(TARGET weir_c)
  # Relative to the .pc file, so that `cmake --install --prefix` works.
  set(pkgconfig_dir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
  file(RELATIVE_PATH pkgconfig_to_include ${pkgconfig_dir} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/weir.pc.in weir.pc @ONLY)
  install(FILES ${weir_BINARY_DIR}/weir.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The Weir maintainers")
  set(CPACK_PACKAGE_DESCRIPTION
    "Libraries, headers and the weir command, for JIT compilers on x86-64 and AArch64.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libasmjit-dev | libxbyak-dev")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libcapstone-dev, libz3-dev")
  include(CPack)
endif()
