if(NOT SPIKED_HAVE_CUDA)
    return()
endif()

foreach(name kernels crowded standby)
    add_executable(test_${name} test_${name}.c)
    target_link_libraries(test_${name} PRIVATE unit_support CUDA::cudart_static)
    add_test(NAME ${name} COMMAND test_${name})
endforeach()

# The emulator needs a C++ compiler, and sanitizers cannot follow its changes of stack.
include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER OR SPIKED_SANITIZE OR SPIKED_FUZZ)
    return()
endif()

# Its definitions come before the engine's, which the linker then leaves out.
enable_language(CXX)
add_library(emulator OBJECT emulated_card.c emulated_observers.c emulated_kernel.c emulated_making.cpp)
target_include_directories(emulator SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_compile_features(emulator PRIVATE cxx_std_17)
target_compile_options(emulator PRIVATE -ffp-contract=off)
target_compile_definitions(emulator PRIVATE CXX="${CMAKE_CXX_COMPILER}" ROOT="${PROJECT_SOURCE_DIR}")

foreach(source ../test_descriptions.c ../test_described_trials.c test_crowded.c)
    string(REGEX REPLACE ".*test_(.*)\\.c" "emulated_\\1" name ${source})
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE emulator unit_support)
    set_target_properties(${name} PROPERTIES ENABLE_EXPORTS ON)
    add_test(NAME ${name} COMMAND ${name} cuda)
    set_tests_properties(${name} PROPERTIES ENVIRONMENT SPIKED_TEST_QUICK=1)
endforeach()

add_executable(emulated_spiked ${PROJECT_SOURCE_DIR}/daemon/main.c)
target_link_libraries(emulated_spiked PRIVATE emulator spiked_daemon)
set_target_properties(emulated_spiked PROPERTIES ENABLE_EXPORTS ON)
