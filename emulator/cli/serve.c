/* softhca serve: an emulator, in the foreground, detached, or for another command. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "cli/attachment.h"
#include "cli/cluster_options.h"
#include "cli/commands.h"
#include "cli/place.h"
#include "cli/report.h"
#include "observe/text.h"
#include "server/complain.h"
#include "server/emulator.h"
#include "softhca/descriptors.h"
#include "softhca/socket.h"

#define CLAIM_PAUSE_US 10000

struct server {
	struct emulator emulator;
	struct report report;
	bool was_stopped; /* by `softhca stop` */
	int status;
};

static int send_readiness(int error)
{
	struct softhca_reply reply = { .error = (uint32_t)error,
				       .handle = (uint32_t)getpid(),
				       .room = { 0 } };

	return softhca_send(SPAWNED_FD, &reply, sizeof(reply), -1);
}

static bool has_listener(const struct folder *folder)
{
	int connection;

	return !softhca_connect(folder->path, &connection) && !close(connection);
}

/* A folder is also locked for a moment by an emulator that leaves, or by whoever removes it. */
static int claim_unless_served(struct folder *folder)
{
	uint64_t deadline_ns = monotonic_ns() + EMULATOR_PATIENCE_NS;
	int error;

	while ((error = folder_claim(folder)) == EEXIST && !has_listener(folder) &&
	       monotonic_ns() < deadline_ns)
		usleep(CLAIM_PAUSE_US);
	return error;
}

static bool claim_folder(struct emulator *emulator)
{
	if (!folder_locate(&emulator->settings, &emulator->folder))
		return false;

	struct printable path = printable(emulator->folder.path);
	int error = emulator->leaves_when_unused ? folder_claim(&emulator->folder) :
						   claim_unless_served(&emulator->folder);
	if (error == EEXIST && emulator->leaves_when_unused)
		send_readiness(EEXIST);
	else if (error == EEXIST)
		say("this emulator is running already; use it, or start another with --fabric "
		    "NAME");
	else if (error == EPERM)
		say("%s is not this user's own; remove it, or set XDG_RUNTIME_DIR to another "
		    "folder",
		    path.text);
	else if (is_shortage(error))
		complain_of_shortage(error);
	else if (error)
		say("cannot make %s: %s; set XDG_RUNTIME_DIR to a writable folder", path.text,
		    strerror(error));
	else
		folder_remove_forgotten(&emulator->folder);
	return !error;
}

/* Whoever waits for the end of the run's output must not wait for the emulator. */
static void go_to_background(struct emulator *emulator)
{
	silence_standard_streams();
	(void)!chdir("/");

	send_readiness(0);
	if (!emulator->leaves_when_unused) {
		close(SPAWNED_FD);
		return;
	}
	fcntl(SPAWNED_FD, F_SETFL, O_NONBLOCK);
	client_accept(emulator, SPAWNED_FD);
}

static void announce(const struct emulator *emulator)
{
	const struct hosts *hosts = &emulator->hosts;
	const struct host *first = hosts_at(hosts, 0);
	const struct port *port;

	if (first->is_in_cluster)
		say("serving a cluster of %u host%s; `softhca hosts` lists them", hosts->count,
		    hosts->count == 1 ? "" : "s");
	else
		HOST_FOR_EACH_PORT(port, first)
			say("serving %s at %s", phrase_for_port(port).text,
			    address_format(port_primary_address(port)).text);
	if (emulator->settings.fabric[0])
		say("programs join with: softhca run --fabric %s%s -- PROGRAM",
		    emulator->settings.fabric, first->is_in_cluster ? " --host NAME" : "");
}

/* What is said from now on is for whoever has asked, and a detached emulator has no stderr. */
static void hear_stop(struct emulator *emulator, int stderr_fd)
{
	container_of(emulator, struct server, emulator)->was_stopped = true;
	dup2(stderr_fd, STDERR_FILENO);
}

static void give_verdict(struct emulator *emulator)
{
	struct server *server = container_of(emulator, struct server, emulator);
	struct report *report = &server->report;
	struct softhca_finding finding;
	const struct client *client;

	while (audience_take(&emulator->audience, true, &finding)) {
		if (server->was_stopped)
			report_add(report, &finding);
		else
			report_add_quietly(report, &finding);
	}
	report->tally = emulator->tally;
	report->has_tally = true;
	if (!server->status)
		server->status = report_verdict(report);
	if (!server->status && emulator->has_late_failure && report->failures) {
		say("a run with --check strict had returned before this was found, so it fails "
		    "here");
		server->status = EXIT_FINDINGS;
	}
	if (!report_close(report, server->status) && !server->status)
		server->status = EXIT_SOFTHCA_FAILED;
	/* Whoever reads the output of `stop` waits until nobody can write to it. */
	if (server->was_stopped)
		silence_standard_streams();

	struct softhca_reply verdict = { .handle = (uint32_t)server->status, .room = { 0 } };
	LIST_FOREACH(client, &emulator->clients, link)
		if (client->awaits_verdict)
			softhca_send(client->socket_watcher.fd, &verdict, sizeof(verdict), -1);
}

/* The report is opened once the folder is claimed, so that a second `serve` can't empty it. */
static void run_server(struct server *server, const struct options *options)
{
	struct emulator *emulator = &server->emulator;

	if (!report_open(&server->report, options)) {
		folder_remove(&emulator->folder);
		return;
	}
	if (emulator_start(emulator)) {
		server->status = EXIT_SUCCESS;
		if (!emulator->leaves_when_unused)
			announce(emulator);
		if (emulator->leaves_when_unused || options->detaches)
			go_to_background(emulator);
		emulator_run(emulator);
	}
	emulator_stop(emulator);
}

static int serve(const struct options *options, bool spawned)
{
	struct server *server = calloc(1, sizeof(*server));

	if (!server) {
		complain_of_shortage(ENOMEM);
		return EXIT_SOFTHCA_FAILED;
	}
	server->status = EXIT_SOFTHCA_FAILED;
	memcpy(&server->emulator.settings, &options->settings,
	       settings_used_bytes(&options->settings));
	server->emulator.topology = options->topology;
	server->emulator.judging = options->run;
	server->emulator.leaves_when_unused = spawned;
	server->emulator.hear_stop = hear_stop;
	server->emulator.give_verdict = give_verdict;
	server->emulator.records.resolve_site = place_resolve_to_json;
	if (claim_folder(&server->emulator))
		run_server(server, options);

	int status = server->status;
	free(server);
	return status;
}

/* As /dev/stdout may be. Whoever reads this command's output would wait for the emulator's end. */
static bool is_own_pipe(const char *path)
{
	struct stat file, stream;

	if (stat(path, &file) || !S_ISFIFO(file.st_mode))
		return false;
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
		if (!fstat(fd, &stream) && stream.st_dev == file.st_dev &&
		    stream.st_ino == file.st_ino)
			return true;
	return false;
}

static bool can_detach(const struct options *options)
{
	const char(*records)[PATH_MAX] = options->settings.record_paths;
	bool holds_output = is_own_pipe(options->report_path) || is_own_pipe(options->sarif_path);

	for (enum record record = 0; record < RECORD_COUNT; record++)
		holds_output |= is_own_pipe(records[record]);
	if (holds_output)
		return COMPLAIN(
			"--detach would hold this command's output open for a record; name a file");
	if (!strcmp(records[RECORD_TRACE], STDERR_PATH))
		return COMPLAIN("--detach leaves no stderr for --trace -; name a file");
	if (!strcmp(options->report_path, STDOUT_PATH) || !strcmp(options->sarif_path, STDOUT_PATH))
		return COMPLAIN("--detach leaves no stdout for --report or --sarif; name a file");
	return true;
}

/* The child keeps stderr until it is ready, to say why it can't start. */
static int serve_detached(const struct options *options)
{
	union softhca_message ready;
	int ends[2], fd;

	pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ? -1 : fork();
	if (pid < 0) {
		say("cannot start the emulator: %s", strerror(errno));
		return EXIT_SOFTHCA_FAILED;
	}
	if (!pid) {
		leave_terminal();
		dup2(ends[1], SPAWNED_FD);
		softhca_close_from(SPAWNED_FD + 1);
		return serve(options, false);
	}
	close(ends[1]);

	bool is_ready = !softhca_receive_message(ends[0], &ready, &fd);
	close(ends[0]);
	if (is_ready)
		return EXIT_SUCCESS;

	int status = 0;
	waitpid(pid, &status, 0);
	if (WIFSIGNALED(status))
		say("the emulator died as it started: %s", strsignal(WTERMSIG(status)));
	return EXIT_SOFTHCA_FAILED;
}

int command_serve(const struct options *options)
{
	if (options->detaches && !can_detach(options))
		return EXIT_SOFTHCA_FAILED;
	if (options->seed_was_chosen)
		say("to repeat this emulator's faults and shuffling, add: --seed %llu",
		    (unsigned long long)options->settings.seed);
	return options->detaches ? serve_detached(options) : serve(options, false);
}

static void part_from_spawner(bool is_private)
{
	sigset_t none;

	/* A test runner kills an overdue command's descendants, but others may share this one. */
	if (!is_private && fork() > 0)
		_exit(EXIT_SUCCESS);
	leave_terminal();
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

int command_serve_spawned(void)
{
	struct options options;
	size_t size_bytes = sizeof(options.settings);
	int topology_fd;

	options_clear(&options);
	options.run.check = SOFTHCA_CHECK_WARN;
	softhca_close_from(SPAWNED_FD + 1);
	if (softhca_receive(SPAWNED_FD, &options.settings, &size_bytes, &topology_fd) ||
	    !settings_are_whole(&options.settings, size_bytes)) {
		say(SPAWNED_ARGUMENT " is for softhca's own use; leave it out");
		return EXIT_SOFTHCA_FAILED;
	}
	part_from_spawner(options.settings.is_private);

	int error = cluster_options_import_topology(&options, topology_fd);
	if (error)
		complain_of_shortage(error);

	int status = error ? EXIT_SOFTHCA_FAILED : serve(&options, true);
	options_release(&options);
	if (status)
		send_readiness(ECANCELED);
	return status;
}
