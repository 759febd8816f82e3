file(GLOB sources CONFIGURE_DEPENDS *.c verbs/*.c)
add_executable(spikectl ${sources} ../c/src/compatibility.c)
target_include_directories(spikectl PRIVATE .)
target_link_libraries(spikectl PRIVATE libspiked spiked_proto deps::jansson m)
