/* softhca env: the lines that attach a shell, a debugger or an IDE. */
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/attachment.h"
#include "cli/commands.h"
#include "cli/environment.h"
#include "host/complain.h"

/* Returns 0 if it can't be told. */
static pid_t parent_of(pid_t pid)
{
	char path[64], line[128];
	pid_t parent = 0;

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	FILE *status = fopen(path, "re");
	if (!status)
		return 0;
	while (!parent && fgets(line, sizeof(line), status))
		if (!strncmp(line, "PPid:", strlen("PPid:")))
			parent = (pid_t)strtol(line + strlen("PPid:"), NULL, 10);
	fclose(status);
	return parent;
}

static bool shares_output_pipe(pid_t pid)
{
	struct stat own, other;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", pid, STDOUT_FILENO);
	return !fstat(STDOUT_FILENO, &own) && S_ISFIFO(own.st_mode) && !stat(path, &other) &&
	       own.st_dev == other.st_dev && own.st_ino == other.st_ino;
}

static bool same_program(pid_t a, pid_t b)
{
	struct stat programs[2];
	char path[64];

	for (int i = 0; i < 2; i++) {
		snprintf(path, sizeof(path), "/proc/%d/exe", i ? b : a);
		if (stat(path, &programs[i]))
			return false;
	}
	return programs[0].st_dev == programs[1].st_dev && programs[0].st_ino == programs[1].st_ino;
}

/* In `eval "$(softhca env)"`, the parent can be a subshell that ends at once. */
static pid_t find_shell(void)
{
	pid_t shell = getppid();

	while (shares_output_pipe(shell) && same_program(shell, parent_of(shell)))
		shell = parent_of(shell);
	return shell;
}

static void print_export(const char *name, const char *value)
{
	printf("export %s='", name);
	for (; *value; value++) {
		if (*value == '\'')
			fputs("'\\''", stdout);
		else
			putchar(*value);
	}
	puts("'");
}

int command_env(const struct options *options)
{
	struct attachment attachment;
	struct environment environment;

	if (!attachment_open(options, find_shell(), &attachment) ||
	    !environment_compose(attachment.folder.path, 0, &environment))
		return EXIT_SOFTHCA_FAILED;
	for (uint32_t i = 0; i < environment.count; i++)
		print_export(environment.variables[i].name, environment.variables[i].value);
	environment_free(&environment);
	return EXIT_SUCCESS;
}
