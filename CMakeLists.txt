cmake_minimum_required(VERSION 3.22)
project(spiked VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Spiking networks resident on a GPU, driven over RPC")

set(SPIKED_CUDA auto CACHE STRING "Build the CUDA back end: ON, OFF, or auto (if nvcc is found)")
set(SPIKED_CUDA_ARCHS "" CACHE STRING "CUDA architectures, such as 90-real (default: sm_75 and later)")
set(SPIKED_SANITIZE "" CACHE STRING "Sanitizers: address,undefined or thread")
option(SPIKED_FUZZ "Instrument for libFuzzer and build the fuzzers (needs clang)" OFF)

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Cuda.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Protocol.cmake)

enable_testing()
add_subdirectory(kernels)
add_subdirectory(daemon)
add_subdirectory(client/c)
add_subdirectory(client/cli)
add_subdirectory(client/examples)
add_subdirectory(tests/unit)
add_subdirectory(tests/cli/api)
add_subdirectory(tests/bench)
add_subdirectory(tests/fuzz)
add_subdirectory(tests/ops)

include(cmake/Install.cmake)
include(cmake/Package.cmake)
