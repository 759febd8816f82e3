/* The list of verbs, and the help that follows from it. */
#include "verb.h"

#include <string.h>

static const verb *const tables[] = {graph_verbs,   network_verbs, input_verbs,    step_verbs,
                                     watch_verbs,   clock_verbs,   learning_verbs, job_verbs,
                                     storage_verbs, top_verbs,     trace_verbs,    server_verbs};

const parameter common_parameters[] = {
    {"--address URL", NULL, "ipc://PATH, tcp://HOST:PORT or tls+tcp://HOST:PORT (or SPIKED_ADDRESS)"},
    {"--token-file FILE", NULL, "holds your token, which tcp needs (or SPIKED_TOKEN)"},
    {"--ca-file FILE", NULL, "the certificate that signed a TLS server's (or SPIKED_CA_FILE)"},
    {"--timeout SECONDS", NULL, "give up on a reply after this long"},
    {"--json", NULL, "print JSON"},
    {"--help", NULL, "describe a verb"},
    {"--version", NULL, "print the version"},
    {0},
};

static const struct {
    const char *word, *meaning;
} glossary[] = {
    {"NEURONS", "all | ID,ID,... | @FILE or FILE.npy of ids | index:0-99,120 | GROUP | type=A|B,side=left"},
    {"VALUES", "N,N,... | FILE.npy | @FILE with one number to a line"},
    {"LENGTH", "a number of steps, or a time such as 1.5s or 200ms"},
};

const verb *next_verb(const verb *previous) {
    if (!previous)
        return tables[0];
    if (previous[1].name)
        return previous + 1;
    for (size_t i = 0; i + 1 < COUNT(tables); i++)
        for (const verb *each = tables[i]; each->name; each++)
            if (each == previous)
                return tables[i + 1];
    return NULL;
}

static void print_parameters(const parameter *parameters) {
    for (; parameters->usage; parameters++)
        printf("  %-27s %s\n", parameters->usage, parameters->help);
}

static void print_verb(const verb *described) {
    printf("Usage: spikectl %s", described->name);
    const parameter *each = described->parameters;
    for (; each->usage && *each->usage != '-'; each++)
        printf(" %s", each->usage);
    printf("%s\n\n%s.\n\n", each->usage ? " [OPTIONS]" : "", described->summary);
    print_parameters(described->parameters);
    const char *gap = "\n";
    for (size_t i = 0; i < COUNT(glossary); i++) {
        for (each = described->parameters; each->usage && !strstr(each->usage, glossary[i].word);)
            each++;
        if (each->usage) {
            printf("%s%s: %s\n", gap, glossary[i].word, glossary[i].meaning);
            gap = "";
        }
    }
    if (described->example)
        printf("\nExample: spikectl %s %s\n", described->name, described->example);
}

bool print_help(const char *topic) {
    size_t length = strlen(topic), listed = 0;
    if (!length)
        puts("Usage: spikectl VERB [ARGUMENTS] [OPTIONS]\n\nDrives a spiked server.\n");
    for (const verb *each = NULL; (each = next_verb(each));) {
        if (strcmp(each->name, topic) == 0) {
            print_verb(each);
            return true;
        }
        if (!length || (strncmp(each->name, topic, length) == 0 && each->name[length] == ' '))
            listed += printf("  %-18s %s\n", each->name, each->summary) > 0;
    }
    if (!length) {
        puts("\nOptions of every verb:");
        print_parameters(common_parameters);
        puts("\nSee spikectl help VERB, and spikectl(1) for the exit codes.");
    }
    return listed;
}
