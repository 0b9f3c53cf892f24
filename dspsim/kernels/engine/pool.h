/* One pool of worker threads for the process. It starts on first use, and afresh in a forked child. */
#ifndef DSPSIM_POOL_H
#define DSPSIM_POOL_H

#include <stddef.h>

#define POOL_MAX_THREADS 256

/* `worker` is below the thread count, and no two running tasks have the same one. */
typedef void (*pool_task)(void *context, ptrdiff_t chunk, int worker);

/* Runs every chunk and returns when all are done. The caller works too, and takes whatever the others have not
 * started, so a busy pool or a busy machine costs little more than a serial run. */
void pool_run(int threads, pool_task task, void *context, ptrdiff_t chunks);

#endif
