file(GLOB_RECURSE host_sources CONFIGURE_DEPENDS *.c)
add_library(spiked_engine STATIC ${host_sources})
target_compile_options(spiked_engine PRIVATE $<$<COMPILE_LANGUAGE:C>:-O3>)
target_link_libraries(spiked_engine PUBLIC deps::mpfr Threads::Threads m)
