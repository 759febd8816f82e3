# spiked_proto: the C code for proto/, included as "spiked/v1/NAME.pb-c.h", and "spiked/version.h".
find_program(SPIKED_PROTOC protoc REQUIRED)
find_program(SPIKED_PROTOC_GEN_C protoc-gen-c REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
file(GLOB schemas CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/proto/spiked/v1/*.proto)
set(generated_files)
foreach(schema ${schemas})
    get_filename_component(name ${schema} NAME_WE)
    list(APPEND generated_files ${generated}/spiked/v1/${name}.pb-c.c ${generated}/spiked/v1/${name}.pb-c.h)
endforeach()

add_custom_command(OUTPUT ${generated_files}
    COMMAND ${SPIKED_PROTOC} --plugin=${SPIKED_PROTOC_GEN_C} --c_out=${generated}
            -I ${PROJECT_SOURCE_DIR}/proto ${schemas}
    DEPENDS ${schemas}
    COMMENT "Generating the protocol's C code")
add_library(spiked_proto STATIC ${generated_files})
target_include_directories(spiked_proto SYSTEM PUBLIC ${generated})
target_link_libraries(spiked_proto PUBLIC deps::protobuf-c)

# In a header, so that a new version compiles only the files that use it.
file(CONFIGURE OUTPUT ${generated}/spiked/version.h CONTENT "#define SPIKED_VERSION \"@PROJECT_VERSION@\"\n")
