/* large_reply ADDRESS NETWORK: reads `u` so many times that the reply comes as a file. */
#include <spiked.h>
#include <stdio.h>

enum { COPIES = 340 };

int main(int argc, char **argv) {
    const char *names[COPIES];
    for (size_t i = 0; i < COPIES; i++)
        names[i] = "u";
    spiked_client *client;
    spiked_state state;
    if (argc != 3 || spiked_connect(&(spiked_options){.address = argv[1]}, &client) ||
        spiked_read_state(client, spiked_named(argv[2]), names, COPIES, NULL, &state)) {
        fprintf(stderr, "%s\n", spiked_error());
        return 1;
    }
    spiked_array last = state.arrays[state.count - 1].values;
    printf("{\"arrays\": %zu, \"last\": %.17g}\n", state.count, ((const double *)last.data)[last.count - 1]);
    spiked_close(client);
    return 0;
}
