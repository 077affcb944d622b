/* softhca run: a program with the devices. To its caller it behaves as that program would. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "cli/attachment.h"
#include "cli/commands.h"
#include "cli/environment.h"
#include "host/complain.h"
#include "observe/text.h"
#include "softhca/socket.h"

/* As a shell has them. */
#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127
#define EXIT_BY_SIGNAL 128

static const int passed_on[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM };

static _Noreturn void become_program(char **arguments, const struct environment *environment,
				     const sigset_t *signal_mask, pid_t parent)
{
	/* SIGKILL is the one signal that can't be passed on, so the kernel is asked to. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(EXIT_SOFTHCA_FAILED);
	sigprocmask(SIG_SETMASK, signal_mask, NULL);
	for (uint32_t i = 0; i < environment->count; i++)
		setenv(environment->variables[i].name, environment->variables[i].value, 1);
	execvp(arguments[0], arguments);

	int error = errno;
	say("cannot run '%s': %s; %s", printable(arguments[0]).text, strerror(error),
	    error == ENOENT ? "check its name, install it, or give its path" :
			      "name an executable file");
	_exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

/* What the terminal sends on a key has reached the program already. */
static void pass_on_signal(int signals, pid_t program)
{
	struct signalfd_siginfo info;

	if (read(signals, &info, sizeof(info)) == sizeof(info) && info.ssi_signo != SIGCHLD &&
	    (info.ssi_code != SI_KERNEL || info.ssi_signo == SIGHUP || info.ssi_signo == SIGALRM))
		kill(program, (int)info.ssi_signo);
}

/* Returns false once the emulator has gone. */
static bool show_message(int connection)
{
	union softhca_message message;
	int fd;

	if (!softhca_receive_message(connection, &message, &fd))
		return true;
	say("the emulator has ended while the program was still running, so its devices are gone");
	return false;
}

static int wait_for_program(pid_t program, int signals, int connection)
{
	struct pollfd sources[] = { { signals, POLLIN, 0 }, { connection, POLLIN, 0 } };
	int status;

	while (waitpid(program, &status, WNOHANG) != program) {
		if (poll(sources, ARRAY_SIZE(sources), -1) <= 0)
			continue;
		if (sources[0].revents)
			pass_on_signal(signals, program);
		if (sources[1].revents && !show_message(connection))
			sources[1].fd = -1;
	}
	return WIFSIGNALED(status) ? EXIT_BY_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
}

static int run_program(char **arguments, const struct environment *environment, int connection)
{
	sigset_t watched, before;
	pid_t self = getpid();
	int status = EXIT_SOFTHCA_FAILED;

	sigemptyset(&watched);
	sigaddset(&watched, SIGCHLD);
	for (size_t i = 0; i < ARRAY_SIZE(passed_on); i++)
		sigaddset(&watched, passed_on[i]);
	sigprocmask(SIG_BLOCK, &watched, &before);

	int signals = signalfd(-1, &watched, SFD_CLOEXEC);
	pid_t program = signals < 0 ? -1 : fork();
	if (!program)
		become_program(arguments, environment, &before, self);
	/* A closed stderr must not cost the program's status. */
	signal(SIGPIPE, SIG_IGN);
	if (program < 0)
		say("cannot start '%s': %s", printable(arguments[0]).text, strerror(errno));
	else
		status = wait_for_program(program, signals, connection);
	if (signals >= 0)
		close(signals);
	return status;
}

int command_run(const struct options *options)
{
	struct attachment attachment;
	struct environment environment;
	int status = EXIT_SOFTHCA_FAILED;

	if (!options->operands[0]) {
		say("no program to run; write: softhca run [OPTIONS] -- PROGRAM [ARG...]");
		return status;
	}
	signal(SIGCHLD, SIG_DFL);
	if (!attachment_open(options, 0, &attachment))
		return status;
	if (environment_compose(attachment.folder.path, attachment.run, &environment)) {
		status = run_program(options->operands, &environment, attachment.connection);
		environment_free(&environment);
	}
	attachment_close(&attachment);
	return status;
}
