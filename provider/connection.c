#include "connection.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>

#include "memcheck.h"
#include "softhca/socket.h"
#include "softhca/version.h"

#define GUARD_SPREAD_PAGES (1 << 22)

static struct {
	pthread_mutex_t lock;
	int fd;
	pid_t pid; /* of the process that made it */
	char folder[sizeof(((struct sockaddr_un *)0)->sun_path)];
	uint64_t run;
	uint64_t *guard;
} connection = { .lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP, .fd = -1 };

static void disconnect(void)
{
	if (connection.fd >= 0)
		close(connection.fd);
	connection.fd = -1;
}

/* Another thread may have been in a command when this one forked. */
static void forget_in_child(void)
{
	connection.lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	disconnect();
}

void connection_init(void)
{
	const char *folder = getenv(SOFTHCA_ENV_FOLDER);
	const char *run = getenv(SOFTHCA_ENV_RUN);

	snprintf(connection.folder, sizeof(connection.folder), "%s", folder ? folder : "");
	connection.run = run ? strtoull(run, NULL, 16) : 0;
	pthread_atfork(NULL, NULL, forget_in_child);
}

/* A page at a random distance from the other mappings, which an exec won't map again by chance. */
static int map_guard(void)
{
	size_t page_bytes = (size_t)getpagesize();
	uint64_t random[2] = { (uint64_t)getpid(), (uintptr_t)&page_bytes };

	if (connection.guard)
		return 0;
	(void)!getrandom(random, sizeof(random), GRND_NONBLOCK);

	uintptr_t hint =
		((uintptr_t)&connection / page_bytes - random[0] % GUARD_SPREAD_PAGES) * page_bytes;
	uint64_t *guard = mmap((void *)hint, page_bytes, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (guard == MAP_FAILED)
		return errno;
	*guard = random[1];
	connection.guard = guard;
	return 0;
}

/* Where Yama is on, as on Ubuntu, only an ancestor may read a process's memory without this. */
static void admit_emulator(int fd)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (!getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) && peer.pid)
		prctl(PR_SET_PTRACER, peer.pid);
}

static int say_hello(int fd)
{
	struct softhca_command command = softhca_command_for(SOFTHCA_HELLO, 0);
	struct softhca_reply reply;
	int memory_fd = open("/proc/thread-self/mem", O_RDWR | O_CLOEXEC);

	/* The emulator may well do without it, but a shortage must not pass for a refusal. */
	if (memory_fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
		return errno;
	command.hello.build = SOFTHCA_BUILD;
	command.hello.run = connection.run;
	command.hello.guard_address = (uintptr_t)connection.guard;
	command.hello.guard_value = *connection.guard;
	snprintf(command.hello.program, sizeof(command.hello.program), "%s",
		 program_invocation_short_name);
	admit_emulator(fd);

	int error = softhca_call(fd, &command, memory_fd, &reply, NULL);
	if (memory_fd >= 0)
		close(memory_fd);
	if (error == EPROTO)
		fputs("softhca: the emulator is from another build; start it again\n", stderr);
	if (error == EPERM)
		fputs("softhca: the emulator may not reach this program's memory, neither by "
		      "process_vm_readv nor by /proc/self/mem; the program must be dumpable\n",
		      stderr);
	return error;
}

static int connect_if_needed(void)
{
	int fd;

	if (connection.fd >= 0 && connection.pid == getpid())
		return 0;

	int error = map_guard();
	if (!error)
		error = softhca_connect(connection.folder, &fd);
	if (error)
		return error == ENOENT || error == ECONNREFUSED ? EIO : error;

	error = say_hello(fd);
	if (error) {
		close(fd);
		return error;
	}
	/* A child that was made without fork() comes here with its parent's. */
	disconnect();
	connection.fd = fd;
	connection.pid = getpid();
	return 0;
}

int connection_hold(void)
{
	int cancel_state;

	/* A thread that was cancelled between a command and its reply would confuse the next. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&connection.lock);
	return cancel_state;
}

void connection_release(int cancel_state)
{
	pthread_mutex_unlock(&connection.lock);
	pthread_setcancelstate(cancel_state, NULL);
}

int connection_call(const struct softhca_command *command, int fd_out, struct softhca_reply *reply,
		    int *fd_in)
{
	int cancel_state = connection_hold();
	int error = connect_if_needed();

	/* A verb's attributes are sent whole, also those outside its mask. */
	memcheck_define(command, sizeof(*command));
	reply->error = 0;
	if (!error)
		error = softhca_call(connection.fd, command, fd_out, reply, fd_in);
	if (connection_was_lost(error, reply))
		disconnect();
	connection_release(cancel_state);
	return !error && fd_in && *fd_in < 0 ? EMFILE : error;
}
