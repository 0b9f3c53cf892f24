#include "pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <time.h>

/* Long enough to bridge the serial steps of a plan and the gap between two calls; short enough to free the core. */
#define SPIN_NANOSECONDS 150000

enum { IDLE, OFFERED, RUNNING };

typedef struct {
    _Alignas(128) atomic_int state;
    atomic_int sleeping;
    /* Each thread drains its own range of chunks first, so that it meets the data it wrote in the last step. */
    atomic_ptrdiff_t next;
    ptrdiff_t end;
    pool_task task;
    void *context;
    int threads;
    pthread_mutex_t lock;
    pthread_cond_t wake;
} Worker;

static Worker workers[POOL_MAX_THREADS]; /* entry 0 stands for the caller */
static int started = 1;
static atomic_flag busy = ATOMIC_FLAG_INIT;

static inline void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void drain(int self) {
    const Worker *job = &workers[self];
    for (int i = 0; i < job->threads; i++) {
        Worker *home = &workers[(self + i) % job->threads];
        while (atomic_load_explicit(&home->next, memory_order_relaxed) < home->end) {
            ptrdiff_t chunk = atomic_fetch_add(&home->next, 1);
            if (chunk < home->end) job->task(job->context, chunk, self);
        }
    }
}

static void sleep_until_offered(Worker *worker) {
    pthread_mutex_lock(&worker->lock);
    atomic_store(&worker->sleeping, 1);
    while (atomic_load(&worker->sleeping) && atomic_load(&worker->state) != OFFERED)
        pthread_cond_wait(&worker->wake, &worker->lock);
    atomic_store(&worker->sleeping, 0);
    pthread_mutex_unlock(&worker->lock);
}

static void *serve(void *argument) {
    Worker *worker = argument;
    int64_t deadline = 0;
    for (unsigned spins = 1;; spins++) {
        int offered = OFFERED;
        if (atomic_load_explicit(&worker->state, memory_order_relaxed) == OFFERED &&
            atomic_compare_exchange_strong(&worker->state, &offered, RUNNING)) {
            drain((int)(worker - workers));
            atomic_store_explicit(&worker->state, IDLE, memory_order_release);
            deadline = 0;
        } else if (spins % 64) {
            relax();
        } else if (!deadline) {
            deadline = nanoseconds() + SPIN_NANOSECONDS;
        } else if (nanoseconds() > deadline) {
            sleep_until_offered(worker);
            deadline = 0;
        } else if (spins % 256 == 0) {
            sched_yield(); /* on a busy machine, it may have been woken on the caller's own core */
        }
    }
    return NULL;
}

#ifdef _WIN32 /* it has no fork, and gives Ctrl-C a thread of its own */
static void watch_for_forks(void) {}

static int start_thread(pthread_t *thread, Worker *worker) { return pthread_create(thread, NULL, serve, worker); }
#else
static void forget_workers(void) {
    started = 1;
    atomic_flag_clear(&busy);
}

static void install_fork_handler(void) { pthread_atfork(NULL, NULL, forget_workers); }

static void watch_for_forks(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_fork_handler);
}

static int start_thread(pthread_t *thread, Worker *worker) {
    sigset_t all, previous; /* signals must reach Python's threads, not these */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int failure = pthread_create(thread, NULL, serve, worker);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return failure;
}
#endif

/* Returns how many threads there are to use, which is fewer than asked for if the system refuses more. */
static int start_workers(int threads) {
    if (started >= threads) return threads;
    for (; started < threads; started++) {
        Worker *worker = &workers[started];
        atomic_store(&worker->state, IDLE);
        atomic_store(&worker->sleeping, 0);
        pthread_mutex_init(&worker->lock, NULL);
        pthread_cond_init(&worker->wake, NULL);
        pthread_t thread;
        if (start_thread(&thread, worker)) break;
        pthread_detach(thread);
    }
    return started;
}

static void offer(Worker *worker) {
    atomic_store(&worker->state, OFFERED);
    if (atomic_load(&worker->sleeping)) {
        pthread_mutex_lock(&worker->lock);
        atomic_store(&worker->sleeping, 0);
        pthread_mutex_unlock(&worker->lock);
        pthread_cond_signal(&worker->wake);
    }
}

static void withdraw(Worker *worker) {
    int offered = OFFERED;
    if (atomic_compare_exchange_strong(&worker->state, &offered, IDLE)) return;
    for (unsigned spins = 1; atomic_load_explicit(&worker->state, memory_order_acquire) != IDLE; spins++) {
        if (spins % 1024) relax();
        else sched_yield();
    }
}

void pool_run(int threads, pool_task task, void *context, ptrdiff_t chunks) {
    watch_for_forks();
    if (atomic_flag_test_and_set(&busy)) {
        for (ptrdiff_t chunk = 0; chunk < chunks; chunk++) task(context, chunk, 0);
        return;
    }
    threads = start_workers(threads < chunks ? threads : (int)chunks);
    for (int i = 0; i < threads; i++) {
        Worker *worker = &workers[i];
        atomic_store_explicit(&worker->next, chunks * i / threads, memory_order_relaxed);
        worker->end = chunks * (i + 1) / threads;
        worker->task = task;
        worker->context = context;
        worker->threads = threads;
    }
    for (int i = 1; i < threads; i++) offer(&workers[i]);
    drain(0);
    for (int i = 1; i < threads; i++) withdraw(&workers[i]);
    atomic_flag_clear(&busy);
}
