/* Threads of softhca's own, which must leave every signal to the program's. */
#pragma once

#include <pthread.h>
#include <signal.h>

/* As pthread_create(). The thread inherits a mask that blocks all signals. */
static inline int softhca_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int error = pthread_create(thread, NULL, run, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error;
}
