add_library(math_subjects STATIC subjects.c)
target_link_libraries(math_subjects PUBLIC spiked_engine)

foreach(name functions draws)
    add_executable(test_${name} test_${name}.c)
    target_link_libraries(test_${name} PRIVATE math_subjects deps::cmocka)
    add_test(NAME ${name} COMMAND test_${name})
endforeach()

if(SPIKED_HAVE_CUDA)
    add_executable(test_device_math test_device_math.cu)
    target_link_libraries(test_device_math PRIVATE math_subjects CUDA::cudart_static)
    add_test(NAME device_math COMMAND test_device_math)
    set_tests_properties(device_math PROPERTIES SKIP_RETURN_CODE 77)
endif()

add_executable(bench_functions bench_functions.c)
target_link_libraries(bench_functions PRIVATE math_subjects)
