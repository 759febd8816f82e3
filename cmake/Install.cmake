# What `cmake --install` puts where. Every path inside is relative, so an installed tree can be moved.
include(CMakePackageConfigHelpers)

# Libraries that the system did not provide travel with us, in a folder that no other program searches.
set(private_libdir ${CMAKE_INSTALL_LIBDIR}/spiked)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(spiked spikectl PROPERTIES
    INSTALL_RPATH "$ORIGIN/${bin_to_lib}/spiked;$ORIGIN/${bin_to_lib}")
set_target_properties(libspiked PROPERTIES INSTALL_RPATH $ORIGIN/spiked)

install(TARGETS spiked spikectl libspiked RUNTIME_DEPENDENCY_SET needed)
install(RUNTIME_DEPENDENCY_SET needed
    DESTINATION ${private_libdir}
    PRE_EXCLUDE_REGEXES "^lib(stdc\\+\\+|gcc_s|cuda)\\."
    POST_EXCLUDE_REGEXES "^(/usr)?/lib(64)?/")
install(DIRECTORY client/c/include/ TYPE INCLUDE)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/spiked)
configure_package_config_file(cmake/spikedConfig.cmake.in spikedConfig.cmake
    INSTALL_DESTINATION ${package_dir} PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
write_basic_package_version_file(spikedConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/spikedConfig.cmake ${PROJECT_BINARY_DIR}/spikedConfigVersion.cmake
    DESTINATION ${package_dir})

file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/spiked.pc.in spiked.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/spiked.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

foreach(section 1 3 5 8)
    file(GLOB pages CONFIGURE_DEPENDS man/*.${section})
    install(FILES ${pages} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endforeach()
install(DIRECTORY docs/ TYPE DOC)

# The licences of the libraries that are copied, and of those that are compiled in.
set(compiled_in ${SPIKED_xxhash_INCLUDE}/xxhash.h)
if(SPIKED_HAVE_CUDA)
    string(APPEND compiled_in "\n$<TARGET_FILE:CUDA::cudart_static>")
endif()
file(GENERATE OUTPUT compiled-in.txt CONTENT "${compiled_in}\n")
set(notices ${PROJECT_BINARY_DIR}/THIRD-PARTY-NOTICES.txt)
install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY
    COMMAND python3 \"${PROJECT_SOURCE_DIR}/tools/notices.py\" \"${PROJECT_BINARY_DIR}\" \"${notices}\")")
install(FILES ${notices} TYPE DOC)

install(FILES systemd/spiked.service DESTINATION lib/systemd/system)
install(FILES systemd/spiked.sysusers DESTINATION lib/sysusers.d RENAME spiked.conf)
install(FILES systemd/spiked.conf DESTINATION ${CMAKE_INSTALL_DATADIR}/spiked)
