/* Tests of libspiked against the daemon at SPIKED_ADDRESS, which must have a state folder. Each test gets a
 * client and the graph "chain", A -> B -> C beside a lone D, and leaves the daemon empty. */
#ifndef SPIKED_API_TEST_FIXTURE_H
#define SPIKED_API_TEST_FIXTURE_H

#include <setjmp.h>
#include <spiked.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define TEST(name) static void name(void **state __attribute__((unused)))
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#define INDICES(...) spiked_indices((const uint32_t[]){__VA_ARGS__}, COUNT(((const uint32_t[]){__VA_ARGS__})))

#define ok(call) expect_status(call, SPIKED_OK, "", __FILE__, __LINE__)
#define refused(call, status, words) expect_status(call, status, words, __FILE__, __LINE__)
#define assert_elements(type, found, count, ...)               \
    do {                                                       \
        const type expected[] = {__VA_ARGS__};                 \
        assert_int_equal(count, COUNT(expected));              \
        assert_memory_equal(found, expected, sizeof expected); \
    } while (0)

enum { A, B, C, D, CHAIN_NEURONS };
static const uint64_t CHAIN_IDS[] = {720575940620900441, 720575940620900443, 720575940620900445, UINT64_MAX};

extern spiked_client *client;
extern spiked_ref chain;

int set_up(void **state);
int tear_down(void **state);
void expect_status(spiked_status found, spiked_status expected, const char *words, const char *file,
                   int line);

/* With no noise or baseline, so that a neuron fires only when pushed, and each spike passes down the chain.
 */
spiked_ref quiet_network(const char *name);
/* On a generated graph, and noisy. */
spiked_ref busy_network(const char *name);
void define(spiked_ref network, spiked_input input);
/* Makes A fire at that step. */
void kick(spiked_ref network, uint64_t step);
spiked_outputs run(spiked_ref network, uint64_t steps, spiked_query query);
/* Of the spikes of the next steps. */
uint64_t fingerprint(spiked_ref network, uint64_t steps);
double parameter(const spiked_parameter *parameters, size_t count, const char *name);

int connection_tests(void);
int graph_tests(void);
int network_tests(void);
int input_tests(void);
int loop_tests(void);
int job_tests(void);
int storage_tests(void);
int description_tests(void);

#endif
