# How all host code is compiled, and where it lands.
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# A copy of bin/ and lib/ runs anywhere, once the libraries it needs are put in lib/ too.
# tools/bundle.py says why OpenSSL has a folder of its own.
set(CMAKE_BUILD_RPATH $ORIGIN/../lib $ORIGIN/../lib/openssl $ORIGIN/openssl)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE)

# A fused multiply-add rounds once instead of twice, which would change results between machines.
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-ffp-contract=off>")

if(SPIKED_SANITIZE)
    # Reports need only line tables, which are quicker to compile than full debugging information.
    add_compile_options(
        -g1
        "$<$<COMPILE_LANGUAGE:C>:-fsanitize=${SPIKED_SANITIZE};-fno-sanitize-recover=all;-fno-omit-frame-pointer>")
    add_link_options(-fsanitize=${SPIKED_SANITIZE})
endif()
if(SPIKED_FUZZ)
    # Coverage counters keep loops from being vectorised, and clang would warn about each one.
    add_compile_options(-fsanitize=fuzzer-no-link -Wno-pass-failed)
endif()
