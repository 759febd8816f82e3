file(GLOB sources CONFIGURE_DEPENDS src/*.c)
add_library(libspiked SHARED ${sources})
target_include_directories(libspiked PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(libspiked PRIVATE spiked_proto deps::ssl deps::crypto)
# After a longjmp (see src/client.h) no local variable is read.
target_compile_options(libspiked PRIVATE $<$<C_COMPILER_ID:GNU>:-Wno-clobbered>)
set_source_files_properties(src/compact.c PROPERTIES COMPILE_OPTIONS -O3) # to vectorise it
target_link_options(libspiked PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(libspiked PROPERTIES
    OUTPUT_NAME spiked VERSION ${PROJECT_VERSION} SOVERSION 0
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# pkg-config prefers NAME-uninstalled.pc, so PKG_CONFIG_PATH=build finds the library in the checkout.
configure_file(spiked-uninstalled.pc.in ${PROJECT_BINARY_DIR}/spiked-uninstalled.pc @ONLY)
