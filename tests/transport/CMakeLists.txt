add_executable(test_memory_limit test_memory_limit.c ${PROJECT_SOURCE_DIR}/daemon/config/memory_limit.c)
target_link_libraries(test_memory_limit PRIVATE deps::uv deps::cmocka)
add_test(NAME memory_limit COMMAND test_memory_limit)
