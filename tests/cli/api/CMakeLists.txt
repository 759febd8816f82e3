# test_library.py runs it, since it needs a daemon.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(api_test ${sources})
target_link_libraries(api_test PRIVATE libspiked spiked_proto deps::cmocka)
