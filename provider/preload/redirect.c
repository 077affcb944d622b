/* Which paths are the kernel's RDMA files, and where the emulator has them. */
#include <stdlib.h>

#include "preload.h"
#include "softhca/socket.h"

static char folder[sizeof(((struct sockaddr_un *)0)->sun_path)];
static uint64_t run;

/* The program may change its environment later. */
static __attribute__((constructor)) void remember_environment(void)
{
	const char *value = getenv(SOFTHCA_ENV_FOLDER);
	const char *token = getenv(SOFTHCA_ENV_RUN);
	int saved_errno = errno;

	if (value && strlen(value) < sizeof(folder))
		memcpy(folder, value, strlen(value) + 1);
	run = token ? strtoull(token, NULL, 16) : 0;
	errno = saved_errno;
}

uint64_t preload_run(void)
{
	return run;
}

void *preload_find_next(void *_Atomic *next, const char *name)
{
	void *function = atomic_load_explicit(next, memory_order_relaxed);

	if (!function) {
		int saved_errno = errno;

		function = dlsym(RTLD_NEXT, name);
		atomic_store_explicit(next, function, memory_order_relaxed);
		errno = saved_errno;
	}
	return function;
}

static bool is_kernels(const char *path)
{
	static const char *const prefixes[] = { "/sys/class/infiniband", "/sys/class/misc/rdma_cm",
						"/dev/infiniband" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		size_t length = strlen(prefixes[i]);

		if (!strncmp(path, prefixes[i], length) && strchr("/_", path[length]))
			return true;
	}
	return false;
}

const char *preload_redirect(const char *path, struct path_buffer *buffer)
{
	if (!path || path[0] != '/' || !is_kernels(path))
		return path;
	if (!folder[0])
		remember_environment();
	if (!folder[0] || strlen(folder) + strlen(path) >= sizeof(buffer->path))
		return path;
	memcpy(stpcpy(buffer->path, folder), path, strlen(path) + 1);
	return buffer->path;
}

int preload_call(const struct softhca_command *command, int fd, struct softhca_reply *reply)
{
	int connection;
	int error = softhca_connect(folder, &connection);
	if (error)
		return error == ENOENT || error == ECONNREFUSED ? EIO : error;

	error = softhca_call(connection, command, fd, reply, NULL);
	close(connection);
	return error;
}

/* Out of line, so that other paths don't need its stack. */
static __attribute__((noinline)) void refresh_counters(void)
{
	struct softhca_command command = softhca_command_for(SOFTHCA_REFRESH_COUNTERS, 0);
	struct softhca_reply reply;
	int saved_errno = errno;

	preload_call(&command, -1, &reply);
	errno = saved_errno;
}

const char *preload_redirect_to_read(const char *path, struct path_buffer *buffer)
{
	const char *redirected = preload_redirect(path, buffer);

	if (redirected != path && strstr(path, "counters"))
		refresh_counters();
	return redirected;
}
