# `cmake --install` must not overwrite an operator's settings, so only the package, whose manager
# protects them, has a copy in /etc.
file(COPY ${CPACK_TEMPORARY_DIRECTORY}/usr/share/spiked/spiked.conf DESTINATION ${CPACK_TEMPORARY_DIRECTORY}/etc)
