# spiked_daemon is all of the daemon but main(), so that fuzzers can link it.
file(GLOB sources CONFIGURE_DEPENDS */*.c)
add_library(spiked_daemon STATIC ${sources})
target_link_libraries(spiked_daemon PUBLIC
    spiked_engine spiked_proto deps::nng deps::ssl deps::crypto deps::uv deps::sodium deps::jansson deps::config Threads::Threads m)
target_include_directories(spiked_daemon SYSTEM PRIVATE ${SPIKED_xxhash_INCLUDE})

# At -O2, GCC leaves loops of unknown length scalar, and these run over every value of a request.
set_source_files_properties(codec/array.c base/rope.c PROPERTIES COMPILE_OPTIONS -O3)

add_executable(spiked main.c)
target_link_libraries(spiked PRIVATE spiked_daemon)
