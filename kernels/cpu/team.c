#include "kernels/cpu/team.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#define LEAST_NEURONS 256     /* for each member */
#define LEAST_STEP_NS 2500    /* of work for each member, or waiting for the others would outweigh it */
#define LEAST_SLICE_NS 100000 /* likewise, against the time that a thread takes to wake */
#define COMPARE_EVERY 64      /* slices, one runs alone to show what the team gains */
#define SPIN_NS 200000
#define MOST_REST_NS 2000000000

struct sk_team {
    _Alignas(64) atomic_uint arrived;
    _Alignas(64) atomic_uint round;
    atomic_uint sleepers, working;
    uint32_t size;
    void (*work)(sk_team *team, uint32_t member, void *context);
    void *context;
    struct sk_team_pool *pool;
};

typedef struct helper {
    pthread_t thread;
    pthread_cond_t called;
    struct sk_team_pool *pool;
    sk_team *team; /* NULL while it is idle */
    uint32_t member;
    struct helper *next;
} helper;

typedef struct sk_team_pool {
    pthread_mutex_t lock;
    pthread_cond_t moved_on; /* a round or a member's work has ended */
    helper *helpers;
    atomic_uint lanes;
    atomic_uint busy; /* lanes in a slice, and helpers */
    uint32_t forced;
    bool closing;
} sk_team_pool;

static void *help(void *argument) {
    helper *self = argument;
    sk_team_pool *pool = self->pool;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        sk_team *team = self->team;
        if (!team) {
            pthread_cond_wait(&self->called, &pool->lock);
            continue;
        }
        pthread_mutex_unlock(&pool->lock);
        team->work(team, self->member, team->context);
        pthread_mutex_lock(&pool->lock);
        self->team = NULL;
        pool->busy--;
        team->working--; /* the team may now end */
        pthread_cond_broadcast(&pool->moved_on);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

sk_status sk_team_pool_open(sk_device *device, sk_error *error) {
    sk_team_pool *pool = device->teams = calloc(1, sizeof *pool);
    if (!pool)
        return sk_fail_host_memory(error, "a device");
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->moved_on, NULL);
    return SK_OK;
}

void sk_team_pool_close(sk_device *device) {
    sk_team_pool *pool = device->teams;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_mutex_unlock(&pool->lock);
    for (helper *each = pool->helpers, *next; each; each = next) {
        next = each->next;
        pthread_cond_signal(&each->called);
        pthread_join(each->thread, NULL);
        pthread_cond_destroy(&each->called);
        free(each);
    }
    pthread_cond_destroy(&pool->moved_on);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

void sk_team_pool_count_lanes(sk_device *device, int change) {
    device->teams->lanes += (unsigned)change;
}

void sk_team_pool_count_slices(sk_device *device, int change) {
    device->teams->busy += (unsigned)change;
}

static uint32_t cores_of(const sk_device *device) {
    return (uint32_t)sk_min(device->teams->lanes, device->info.max_lanes);
}

void sk_team_force(sk_device *device, uint32_t size) {
    device->teams->forced = size;
}

uint32_t sk_team_limit(const sk_device *device, uint32_t neurons) {
    uint64_t most = sk_min(sk_min(cores_of(device), SK_MAX_TEAM), neurons / LEAST_NEURONS);
    return device->teams->forced ? device->teams->forced : (uint32_t)sk_max(most, 1);
}

/* NULL if no thread can be had; the team is then smaller. */
static helper *find_idle(sk_team_pool *pool) {
    helper *found = pool->helpers;
    while (found && found->team)
        found = found->next;
    if (found || !(found = malloc(sizeof *found)))
        return found;
    *found = (helper){.pool = pool, .next = pool->helpers, .called = PTHREAD_COND_INITIALIZER};
    if (pthread_create(&found->thread, NULL, help, found) == 0)
        return pool->helpers = found;
    free(found);
    return NULL;
}

static void gather(sk_team *team, uint32_t wanted, uint32_t cores) {
    sk_team_pool *pool = team->pool;
    pthread_mutex_lock(&pool->lock);
    for (helper *found;
         team->size < wanted && (pool->forced || pool->busy < cores) && (found = find_idle(pool));) {
        found->team = team;
        found->member = team->size++;
        team->working++;
        pool->busy++;
        pthread_cond_signal(&found->called);
    }
    pthread_mutex_unlock(&pool->lock);
}

/* A team may gain nothing: other programs may be using the cores, or its work may not divide. */
static bool team_lags(const sk_team_record *record) {
    return record->team_slices && record->team_step_ns > 0.9 * record->alone_step_ns;
}

static uint32_t worthwhile_size(const sk_lane *lane) {
    const sk_team_record *record = &lane->network->team;
    if (lane->device->teams->forced)
        return lane->device->teams->forced;
    if (lane->started_ns < record->alone_until_ns || team_lags(record) ||
        record->team_slices == COMPARE_EVERY)
        return 1;
    double by_step = record->alone_step_ns / LEAST_STEP_NS,
           by_slice = record->alone_step_ns * (double)lane->slice.steps / LEAST_SLICE_NS;
    return (uint32_t)fmin(SK_MAX_TEAM, fmin(by_step, by_slice));
}

static void learn(sk_team_record *record, uint32_t size, uint64_t began_ns, uint64_t steps) {
    uint64_t now = sk_now_ns();
    double step_ns = (double)(now - began_ns) / (double)sk_max(steps, 1);
    if (size == 1)
        record->alone_step_ns = step_ns;
    if (size > 1) {
        record->team_step_ns = record->team_slices ? fmin(step_ns, record->latest_team_step_ns) : 0;
        record->latest_team_step_ns = step_ns;
        record->team_slice_ns = now - began_ns;
    } else if (team_lags(record)) {
        record->rest_ns = sk_min(sk_max(8 * record->team_slice_ns, 2 * record->rest_ns), MOST_REST_NS);
        record->alone_until_ns = now + record->rest_ns;
    }
    if (record->team_slices >= COMPARE_EVERY / 4)
        record->rest_ns = 0;
    record->team_slices = size > 1 ? record->team_slices + 1 : 0;
}

static void relax(void) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

/* Until `value` is `wanted`. */
static void await(sk_team *team, const atomic_uint *value, unsigned wanted) {
    uint64_t began_ns = 0;
    for (unsigned spins = 1; *value != wanted; spins++) {
        relax();
        if (spins % 64)
            continue;
        began_ns = began_ns ? began_ns : sk_now_ns();
        if (!team->pool->forced && sk_now_ns() - began_ns < SPIN_NS)
            continue;
        pthread_mutex_lock(&team->pool->lock);
        team->sleepers++;
        while (*value != wanted)
            pthread_cond_wait(&team->pool->moved_on, &team->pool->lock);
        team->sleepers--;
        pthread_mutex_unlock(&team->pool->lock);
    }
}

void sk_team_run(sk_lane *lane, uint32_t most, void (*work)(sk_team *team, uint32_t member, void *context),
                 void *context) {
    sk_team team = {.size = 1, .work = work, .context = context, .pool = lane->device->teams};
    uint32_t wanted = lane->slice.stamps ? 1 : (uint32_t)sk_min(most, worthwhile_size(lane));
    uint64_t began_ns = sk_now_ns();
    if (wanted > 1)
        gather(&team, wanted, cores_of(lane->device));
    work(&team, 0, context);
    await(&team, &team.working, 0);
    learn(&lane->network->team, team.size, began_ns, lane->result->steps);
}

uint32_t sk_team_size(const sk_team *team) {
    return team->size;
}

void sk_team_wait(sk_team *team, void (*alone)(void *context)) {
    unsigned round = atomic_load_explicit(&team->round, memory_order_relaxed);
    if (team->size > 1 && ++team->arrived < team->size) {
        await(team, &team->round, round + 1);
        return;
    }
    if (alone)
        alone(team->context);
    if (team->size == 1)
        return;
    atomic_store_explicit(&team->arrived, 0, memory_order_relaxed);
    team->round = round + 1;
    if (team->sleepers) {
        pthread_mutex_lock(&team->pool->lock);
        pthread_cond_broadcast(&team->pool->moved_on);
        pthread_mutex_unlock(&team->pool->lock);
    }
}

uint32_t sk_join_spikes(const sk_team_spikes *found, uint32_t *fired) {
    uint32_t count = found->lists->count;
    for (const sk_range *list = found->lists + 1; list < found->lists + found->members;
         count += list++->count)
        if (list->count)
            memmove(fired + count, fired + list->first, list->count * sizeof *fired);
    return count;
}
