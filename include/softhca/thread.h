/* Threads of softhca's own, which must leave every signal to the program's. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <signal.h>

/* After mlockall(), a stack of the usual size would take all of the usual limit on locked memory.
 */
#define SOFTHCA_THREAD_STACK_BYTES (512 << 10)

/* As pthread_create(). The thread inherits a mask that blocks all signals. */
static inline int softhca_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
	pthread_attr_t small;
	sigset_t all, before;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, SOFTHCA_THREAD_STACK_BYTES);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int error = pthread_create(thread, &small, run, argument);
	/* The program's thread-local variables have to fit in the stack too. */
	if (error == EINVAL)
		error = pthread_create(thread, NULL, run, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&small);
	return error;
}
