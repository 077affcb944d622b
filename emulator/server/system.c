#include "server/system.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "softhca/clock.h"
#include "softhca/socket.h"

uint64_t monotonic_ns(void)
{
	return clock_now_ns(CLOCK_MONOTONIC);
}

uint64_t random_token(void)
{
	uint64_t token = 0;

	if (getrandom(&token, sizeof(token), 0) != sizeof(token))
		token = monotonic_ns() * 0x9e3779b97f4a7c15 + (uint64_t)getpid();
	return token ? token : 1;
}

bool find_own_program(char path[PATH_MAX])
{
	ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - 1);

	path[MAX(length, 0)] = '\0';
	return length > 0;
}

bool has_hung_up(int fd)
{
	struct pollfd state = { fd, POLLRDHUP, 0 };

	return poll(&state, 1, 0) > 0;
}

int open_pidfd(uint32_t pid)
{
	return (int)syscall(SYS_pidfd_open, pid, 0);
}

char *read_thread_stat(uint32_t pid, uint32_t thread, char line[THREAD_STAT_BYTES])
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%u/task/%u/stat", pid, thread);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return NULL;

	ssize_t size_bytes = read(fd, line, THREAD_STAT_BYTES - 1);
	close(fd);
	line[MAX(size_bytes, 0)] = '\0';

	char *name_end = strrchr(line, ')');
	return name_end && strlen(name_end) >= strlen(") S ") ? name_end + strlen(") ") : NULL;
}

/* A Unix socket polls writable only while three quarters of its buffer are free. */
bool has_room_to_spare(int fd)
{
	struct pollfd state = { fd, POLLOUT, 0 };

	return poll(&state, 1, 0) > 0;
}

bool is_shortage(int error)
{
	return softhca_is_shortage(error);
}

void silence_standard_streams(void)
{
	close(STDIN_FILENO);

	int null = open("/dev/null", O_RDWR);
	dup2(null, STDOUT_FILENO);
	dup2(null, STDERR_FILENO);
}

/*
 * No key or hang-up of the terminal may reach an emulator. setsid() would see to that too,
 * but Linux schedules each session as a group, and a yield doesn't pass the CPU between groups.
 */
void leave_terminal(void)
{
	int terminal = open("/dev/tty", O_RDWR | O_NOCTTY | O_CLOEXEC);

	setpgid(0, 0);
	if (terminal < 0)
		return;
	ioctl(terminal, TIOCNOTTY);
	close(terminal);
}
