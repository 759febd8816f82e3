# A script that writes OUTPUT: the names and texts of HEADERS, which are relative to ROOT, as C arrays.
set(names "")
set(texts "")
foreach(header ${HEADERS})
    file(READ ${ROOT}/${header} hex HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
    string(APPEND names "    \"${header}\",\n")
    string(APPEND texts "    \"${escaped}\",\n")
endforeach()
list(LENGTH HEADERS count)
file(WRITE ${OUTPUT} "const char *const sk_gpu_header_names[] = {\n${names}};\n"
                     "const char *const sk_gpu_header_texts[] = {\n${texts}};\n"
                     "const int sk_gpu_header_count = ${count};\n")
