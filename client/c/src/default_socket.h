/* The socket of a client that was given no address.
 *
 * Another user may have made its path first, to be sent tokens and data. So its server must be run by the
 * caller or by root, or else, for the system's socket, by the user to whom root gave that folder. */
#ifndef SPIKED_CLIENT_DEFAULT_SOCKET_H
#define SPIKED_CLIENT_DEFAULT_SOCKET_H

#include "spiked.h"

/* The user's own socket or, if there is none, the system's. */
void default_socket_address(char *address, size_t capacity);

/* Asks the kernel who serves a socket that was connected to `path`. SPIKED_DENIED if they are not trusted. */
spiked_status default_socket_check_owner(int socket, const char *path);

#endif
