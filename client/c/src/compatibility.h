/* What to tell a user whose server is of another version than this client. spikectl compiles this too. */
#ifndef SPIKED_CLIENT_COMPATIBILITY_H
#define SPIKED_CLIENT_COMPATIBILITY_H

typedef struct {
    char text[1024];
} explanation;

/* Adds both versions to a server's refusal, and names the field that it knows only by number. */
explanation explain_unsupported(const char *refusal, const char *server_version);

#endif
