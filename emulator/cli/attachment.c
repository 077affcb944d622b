#include "cli/attachment.h"

#include <poll.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "cli/cluster_options.h"
#include "cli/environment.h"
#include "observe/text.h"
#include "server/complain.h"
#include "server/system.h"
#include "softhca/socket.h"
#include "softhca/version.h"

#define FIRST_PAUSE_US 1000
#define LONGEST_PAUSE_US 50000

enum attempt {
	ATTACHED,
	TRY_AGAIN,
	FAILED,
};

/* It keeps stderr until it is ready, to say why it can't start. */
static int spawn_process(int connection, pid_t *pid)
{
	char *const arguments[] = { "softhca", "serve", SPAWNED_ARGUMENT, NULL };
	posix_spawn_file_actions_t actions;
	char program[PATH_MAX];

	if (!find_own_program(program))
		return errno;

	char **variables = environment_without_emulator();
	if (!variables)
		return ENOMEM;

	posix_spawn_file_actions_init(&actions);
	int error = posix_spawn_file_actions_adddup2(&actions, connection, SPAWNED_FD);
	if (!error)
		error = posix_spawn(pid, program, &actions, NULL, arguments, variables);
	posix_spawn_file_actions_destroy(&actions);
	free(variables);
	return error;
}

/* Without its topology, the emulator says what it is short of. */
static int send_settings(int connection, const struct options *options)
{
	int fd = options->topology ? cluster_options_export_topology(options) : -1;
	int error = softhca_send(connection, &options->settings,
				 settings_used_bytes(&options->settings), fd);

	if (fd >= 0)
		close(fd);
	return error;
}

static enum attempt cannot_spawn(int error)
{
	say("cannot start the emulator: %s", strerror(error));
	return FAILED;
}

static enum attempt spawn(const struct options *options, struct attachment *attachment)
{
	union softhca_message ready;
	int ends[2], fd, status = 0;
	pid_t pid = 0;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return cannot_spawn(errno);

	int error = spawn_process(ends[1], &pid);
	close(ends[1]);
	if (error) {
		close(ends[0]);
		return cannot_spawn(error);
	}

	bool answered =
		!send_settings(ends[0], options) && !softhca_receive_message(ends[0], &ready, &fd);
	if (answered && !ready.reply.error) {
		attachment->connection = ends[0];
		attachment->spawned = (pid_t)ready.reply.handle;
		if (attachment->spawned != pid)
			waitpid(pid, NULL, 0);
		return ATTACHED;
	}
	close(ends[0]);
	waitpid(pid, &status, 0);
	if (WIFSIGNALED(status))
		say("the emulator died as it started: %s", strsignal(WTERMSIG(status)));
	else if (!answered)
		say("the emulator died as it started; `softhca serve` shows how");
	return answered && ready.reply.error == EEXIST ? TRY_AGAIN : FAILED;
}

static bool complain_of_silence(const struct attachment *attachment)
{
	return COMPLAIN("the emulator that holds %s doesn't answer; end it, or use --isolated",
			printable(attachment->folder.path).text);
}

void attachment_set_patience(const struct attachment *attachment, uint64_t patience_ns)
{
	struct timeval patience = { .tv_sec = (time_t)(patience_ns / NS_PER_S) };

	setsockopt(attachment->connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
}

/* An emulator that is stopped still has its socket. A late reply must not pass for the next one. */
static int explain_loss(struct attachment *attachment)
{
	if (!has_hung_up(attachment->connection)) {
		complain_of_silence(attachment);
		shutdown(attachment->connection, SHUT_RDWR);
		attachment->is_silent = true;
	}
	return attachment->is_silent ? ETIMEDOUT : EIO;
}

static int exchange(struct attachment *attachment, const struct softhca_command *command,
		    int fd_out, struct softhca_reply *reply, int *fd_in)
{
	int error = softhca_call(attachment->connection, command, fd_out, reply, fd_in);

	return error == EIO && !reply->error ? explain_loss(attachment) : error;
}

int attachment_call(struct attachment *attachment, const struct softhca_command *command,
		    struct softhca_reply *reply, int *fd_in)
{
	return exchange(attachment, command, -1, reply, fd_in);
}

int attachment_send(struct attachment *attachment, const struct softhca_command *command,
		    int fd_out, struct softhca_reply *reply)
{
	return exchange(attachment, command, fd_out, reply, NULL);
}

static enum attempt introduce(const struct options *options, struct attachment *attachment,
			      pid_t shell)
{
	struct softhca_command command = softhca_command_for(SOFTHCA_ATTACH, 0);
	struct softhca_reply reply;

	command.run = strtoull(getenv(SOFTHCA_ENV_RUN) ?: "", NULL, 16);
	command.attach = options->run;
	command.attach.build = SOFTHCA_BUILD;
	command.attach.shell_pid = (uint32_t)shell;
	attachment_set_patience(attachment, EMULATOR_PATIENCE_NS);
	int error = attachment_call(attachment, &command, &reply, NULL);
	if (!error) {
		attachment->run = reply.run;
		attachment->is_cluster = reply.is_cluster;
		memcpy(attachment->abstract_name, reply.abstract_name, sizeof(reply.abstract_name));
		return ATTACHED;
	}
	close(attachment->connection);
	if (error == EIO)
		return TRY_AGAIN; /* it was just leaving */
	if (error == EPROTO)
		say("the emulator in %s is from another build; unset " SOFTHCA_ENV_FOLDER
		    ", or use that build",
		    printable(attachment->folder.path).text);
	else if (error != ETIMEDOUT)
		say("cannot attach to the emulator: %s", strerror(error));
	return FAILED;
}

static bool connect_to_running(struct attachment *attachment)
{
	return folder_is_private(attachment->folder.path) &&
	       !softhca_connect(attachment->folder.path, &attachment->connection);
}

/* Inside a run, a command that names no emulator means that run's. */
static enum attempt join_surrounding_run(const struct options *options,
					 struct attachment *attachment, pid_t shell)
{
	const char *path = getenv(SOFTHCA_ENV_FOLDER);

	if (options_choose_emulator(options) || !path ||
	    strlen(path) >= sizeof(attachment->folder.path))
		return TRY_AGAIN;
	snprintf(attachment->folder.path, sizeof(attachment->folder.path), "%s", path);
	return connect_to_running(attachment) ? introduce(options, attachment, shell) : TRY_AGAIN;
}

static enum attempt join_or_spawn(const struct options *options, struct attachment *attachment,
				  pid_t shell)
{
	struct settings running;

	if (!connect_to_running(attachment)) {
		enum attempt attempt = spawn(options, attachment);

		return attempt == ATTACHED ? introduce(options, attachment, shell) : attempt;
	}
	if (folder_load_settings(attachment->folder.path, &running)) {
		close(attachment->connection);
		return TRY_AGAIN;
	}
	return options_match(options, &running) ? introduce(options, attachment, shell) : FAILED;
}

/* A command stays on the host that it was started on, unless it names another. */
static const char *name_host(const struct options *options, const struct attachment *attachment)
{
	bool is_inside = !strcmp(getenv(SOFTHCA_ENV_FOLDER) ?: "", attachment->folder.path);

	return options->host[0] || !is_inside ? options->host : getenv(SOFTHCA_ENV_HOST) ?: "";
}

/* Closes the attachment if it fails. */
static bool choose_host(const struct options *options, bool starts_programs,
			struct attachment *attachment)
{
	struct softhca_command command = softhca_command_for(SOFTHCA_CHOOSE_HOST, 0);
	char *name = command.host_choice.name;
	struct softhca_reply reply;

	if (!attachment->is_cluster && !options->host[0])
		return true;
	snprintf(name, SOFTHCA_NAME_BYTES, "%s", name_host(options, attachment));
	command.host_choice.starts_programs = starts_programs;
	command.host_choice.was_named = options->host[0] != '\0';

	int error = attachment_call(attachment, &command, &reply, NULL);
	if (!error) {
		memcpy(attachment->host, reply.host_name, sizeof(attachment->host));
		attachment->host_index = reply.handle;
		return true;
	}
	if (error == ENXIO && attachment->is_cluster)
		say("this cluster has no host '%s'; `softhca hosts` lists its hosts",
		    printable(name).text);
	else if (error == ENXIO)
		say("--host %s: this emulator is no cluster; start one with --hosts N, or give "
		    "its --fabric",
		    name);
	else if (error == EHOSTDOWN)
		say("%s has lost power, so nothing can run there; restore it with: softhca inject "
		    "host-up %s",
		    reply.host_name, reply.host_name);
	else if (error != ETIMEDOUT)
		say("cannot prepare the host's files in %s: %s",
		    printable(attachment->folder.path).text, strerror(error));
	attachment_close(attachment);
	return false;
}

bool attachment_open(const struct options *options, pid_t shell, struct attachment *attachment)
{
	uint64_t deadline_ns = monotonic_ns() + EMULATOR_PATIENCE_NS;
	*attachment = (struct attachment){ .connection = -1 };
	enum attempt attempt = join_surrounding_run(options, attachment, shell);
	if (attempt == TRY_AGAIN && !folder_locate(&options->settings, &attachment->folder))
		return false;

	for (useconds_t pause_us = FIRST_PAUSE_US; attempt == TRY_AGAIN;
	     pause_us = MIN(2 * pause_us, LONGEST_PAUSE_US)) {
		if (monotonic_ns() > deadline_ns)
			return complain_of_silence(attachment);
		attempt = join_or_spawn(options, attachment, shell);
		if (attempt == TRY_AGAIN)
			usleep(pause_us);
	}
	if (attempt != ATTACHED || !choose_host(options, true, attachment))
		return false;
	if (options->settings.is_private && !options->isolated)
		say("this emulator is private; a second program can join it with: softhca run "
		    "--fabric %s -- PROGRAM",
		    options->settings.fabric);
	if (attachment->spawned && options->seed_was_chosen)
		say("to repeat this run's faults and shuffling, add: --seed %llu",
		    (unsigned long long)options->settings.seed);
	return true;
}

bool attachment_join(const struct options *options, struct attachment *attachment)
{
	*attachment = (struct attachment){ .connection = -1 };

	enum attempt attempt = join_surrounding_run(options, attachment, 0);
	if (attempt == TRY_AGAIN && !folder_locate(&options->settings, &attachment->folder))
		return false;
	if (attempt == TRY_AGAIN && connect_to_running(attachment))
		attempt = introduce(options, attachment, 0);
	if (attempt == TRY_AGAIN)
		say("no such emulator is running; call this inside a run, or give the run's "
		    "--fabric or other options");
	return attempt == ATTACHED && choose_host(options, false, attachment);
}

int attachment_next_finding(struct attachment *attachment, bool program_has_ended,
			    struct softhca_finding *finding)
{
	struct softhca_command command = softhca_command_for(SOFTHCA_NEXT_FINDING, 0);
	union softhca_message message;
	int fd;

	command.program_has_ended = program_has_ended;
	if (softhca_send(attachment->connection, &command, sizeof(command), -1))
		return explain_loss(attachment);
	do {
		if (softhca_receive_message(attachment->connection, &message, &fd))
			return explain_loss(attachment);
		if (message.kind == SOFTHCA_MESSAGE_FINDING)
			*finding = message.finding;
	} while (message.kind != SOFTHCA_MESSAGE_REPLY);
	return (int)message.reply.error;
}

bool attachment_count_calls(struct attachment *attachment, uint32_t *cursor,
			    struct softhca_calls_made *calls)
{
	struct softhca_command command = softhca_command_for(SOFTHCA_REPORT_CALLS, *cursor);
	struct softhca_reply reply;

	if (attachment_call(attachment, &command, &reply, NULL))
		return false;
	*calls = reply.calls;
	*cursor = reply.handle;
	return true;
}

bool attachment_tally(struct attachment *attachment, struct softhca_tally *tally)
{
	struct softhca_command command = softhca_command_for(SOFTHCA_TALLY, 0);
	struct softhca_reply reply;

	if (attachment_call(attachment, &command, &reply, NULL))
		return false;
	*tally = reply.tally;
	return true;
}

/* An emulator that was killed has left its folder, and no later run looks for a private one's. */
static void remove_if_abandoned(struct folder *folder)
{
	if (folder_is_private(folder->path) && !folder_claim(folder))
		folder_remove(folder);
}

void attachment_close(struct attachment *attachment)
{
	struct softhca_command command = softhca_command_for(SOFTHCA_DETACH, 0);
	struct softhca_reply reply;
	union softhca_message message;
	int fd;

	struct pollfd end = { attachment->spawned ? open_pidfd((uint32_t)attachment->spawned) : -1,
			      POLLIN, 0 };
	int error = attachment_call(attachment, &command, &reply, NULL);
	if (error ? !attachment->is_silent : reply.emulator_leaves) {
		/* It may have large records to finish. */
		attachment_set_patience(attachment, 0);
		while (!softhca_receive_message(attachment->connection, &message, &fd))
			;
		if (end.fd >= 0)
			poll(&end, 1, (int)(EMULATOR_PATIENCE_NS / NS_PER_MS));
		if (attachment->spawned)
			waitpid(attachment->spawned, NULL, 0);
		remove_if_abandoned(&attachment->folder);
	}
	if (end.fd >= 0)
		close(end.fd);
	close(attachment->connection);
}
