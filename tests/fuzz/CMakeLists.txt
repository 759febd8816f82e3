if(SPIKED_FUZZ)
    foreach(target request stored)
        add_executable(fuzz_${target} ${target}.c harness.c mutator.c)
        target_link_libraries(fuzz_${target} PRIVATE spiked_daemon)
        target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer
                            LINKER:--wrap=gettimeofday,--wrap=fsync,--wrap=timer_start)
    endforeach()
endif()
