add_executable(spiked_with_hooks hooks.c ${PROJECT_SOURCE_DIR}/daemon/main.c)
target_link_libraries(spiked_with_hooks PRIVATE spiked_daemon)
foreach(function sk_device_open sk_lane_start sk_lane_start_batch sk_lane_poll sk_lane_spins timer_start
        uv_get_total_memory)
    target_link_options(spiked_with_hooks PRIVATE LINKER:--wrap=${function})
endforeach()

add_executable(large_reply large_reply.c)
target_link_libraries(large_reply PRIVATE libspiked)
