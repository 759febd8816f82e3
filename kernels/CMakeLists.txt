file(GLOB_RECURSE host_sources CONFIGURE_DEPENDS *.c)
list(FILTER host_sources EXCLUDE REGEX "/kernels/cuda/")
add_library(spiked_engine STATIC ${host_sources})
target_compile_options(spiked_engine PRIVATE $<$<COMPILE_LANGUAGE:C>:-O3>)
set_source_files_properties(math/arrays.c math/draw_arrays.c cpu/general/machine.c cpu/general/draws.c PROPERTIES
    COMPILE_OPTIONS "-fno-math-errno;-fno-trapping-math")
if(SPIKED_SANITIZE)
    # Its hundreds of loops take half a minute to optimise with their checks.
    set_property(SOURCE cpu/general/machine.c APPEND PROPERTY COMPILE_OPTIONS -O1)
endif()
target_link_libraries(spiked_engine PUBLIC deps::mpfr Threads::Threads m)

if(SPIKED_HAVE_CUDA)
    file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS cuda/*.c cuda/*.cu)
    target_sources(spiked_engine PRIVATE ${cuda_sources})
    target_compile_definitions(spiked_engine PRIVATE SK_HAVE_CUDA)
    target_link_libraries(spiked_engine PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})

    # Generated kernels include these, so the engine carries their text.
    file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} math/*.h cuda/general/device/*.cuh)
    list(APPEND headers kernels/compile/code.h kernels/compile/description.h kernels/compile/operations.h
        kernels/model/input_view.h kernels/model/general/general.h kernels/cuda/run.h kernels/cuda/general/tables.h
        kernels/cuda/general/ring.cuh kernels/model/general/unit.h kernels/model/plasticity.h kernels/model/timetable_view.h
        kernels/cuda/blocks.h kernels/cuda/blocks.cuh kernels/cuda/gate.cuh kernels/cuda/teams.cuh
        kernels/cuda/general/trial_tables.h)
    list(TRANSFORM headers PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE header_paths)
    set(embed ${PROJECT_SOURCE_DIR}/cmake/EmbedHeaders.cmake)
    add_custom_command(OUTPUT headers.c DEPENDS ${header_paths} ${embed} VERBATIM
        COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DHEADERS=${headers}" -DOUTPUT=headers.c -P ${embed})
    target_sources(spiked_engine PRIVATE headers.c)
    set_source_files_properties(cuda/general/making.cu cuda/general/records.cu cuda/general/trials/work.cu PROPERTIES
        COMPILE_OPTIONS --extended-lambda)
    set(SPIKED_NVRTC_FOLDER ${CUDAToolkit_LIBRARY_DIR} CACHE PATH "Where to look for NVRTC, after the loader's path")
    set_source_files_properties(cuda/general/nvrtc.c PROPERTIES
        COMPILE_DEFINITIONS SK_NVRTC_FOLDER="${SPIKED_NVRTC_FOLDER}")
endif()
