foreach(example first control_loop)
    add_executable(example_${example} ${example}.c)
    target_link_libraries(example_${example} PRIVATE libspiked)
endforeach()
