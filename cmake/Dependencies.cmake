# The C libraries, as imported targets deps::NAME. Several ship no CMake package, so all are found alike.
find_package(Threads REQUIRED)

function(spiked_import name header)
    find_path(SPIKED_${name}_INCLUDE ${header})
    find_library(SPIKED_${name}_LIBRARY ${name})
    if(NOT SPIKED_${name}_INCLUDE OR NOT SPIKED_${name}_LIBRARY)
        message(FATAL_ERROR "lib${name} or ${header} was not found: install it, or use ./dev build")
    endif()
    add_library(deps::${name} SHARED IMPORTED)
    set_target_properties(deps::${name} PROPERTIES
        IMPORTED_LOCATION ${SPIKED_${name}_LIBRARY}
        INTERFACE_INCLUDE_DIRECTORIES ${SPIKED_${name}_INCLUDE}
        INTERFACE_LINK_LIBRARIES Threads::Threads)
endfunction()

spiked_import(nng nng/nng.h)
spiked_import(ssl openssl/ssl.h)
spiked_import(crypto openssl/crypto.h)
spiked_import(uv uv.h)
spiked_import(protobuf-c protobuf-c/protobuf-c.h)
spiked_import(mpfr mpfr.h)
spiked_import(sodium sodium.h)
spiked_import(jansson jansson.h)
spiked_import(config libconfig.h)
if(BUILD_TESTING)
    spiked_import(cmocka cmocka.h)
endif()

# It is compiled into the daemon from its header.
find_path(SPIKED_xxhash_INCLUDE xxhash.h REQUIRED)

# In earlier versions one connect-and-close kills the ipc listener.
file(STRINGS ${SPIKED_nng_INCLUDE}/nng/nng.h nng_version REGEX "^#define NNG_(MAJOR|MINOR)_VERSION")
string(REGEX REPLACE "[^0-9]+([0-9]+)[^0-9]+([0-9]+)" "\\1.\\2" nng_version "${nng_version}")
if(nng_version VERSION_LESS 1.9)
    message(FATAL_ERROR "nng ${nng_version} is too old: install 1.9 or later, or use ./dev build")
endif()
