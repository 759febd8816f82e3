add_library(unit_support STATIC
    support/rig.c support/plain.c support/plain_watch.c support/scenario.c support/subject.c support/exercise.c support/job.c
    support/random_description.c support/random_code.c support/print_description.c support/random_inputs.c
    support/plain_description.c support/plain_expression.c support/plain_wiring.c)
target_link_libraries(unit_support PUBLIC spiked_engine deps::cmocka)

foreach(name tick exp_lif inputs cards batch active readout packing graph limits digests compiler described descriptions
        described_trials shared_slices)
    add_executable(test_${name} test_${name}.c)
    target_link_libraries(test_${name} PRIVATE unit_support)
    add_test(NAME ${name} COMMAND test_${name})
endforeach()
target_link_libraries(test_digests PRIVATE deps::sodium)

add_executable(bench_readout bench_readout.c)
target_link_libraries(bench_readout PRIVATE spiked_engine)

add_subdirectory(gpu)
add_subdirectory(math)
