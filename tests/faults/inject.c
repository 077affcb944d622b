#include "inject.h"

#include <spawn.h>
#include <sys/wait.h>

void call_softhca(char *command, char *arguments)
{
	char *words[16] = { SOFTHCA_COMMAND, command };
	pid_t pid;
	int status;

	for (size_t i = 2; arguments && i < ARRAY_SIZE(words) - 1; i++)
		words[i] = strsep(&arguments, " ");
	assert_ok(posix_spawn(&pid, words[0], NULL, NULL, words, environ));
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_ok(status);
}

const char *device_of(const struct side *side)
{
	return ibv_get_device_name(side->context->device);
}
