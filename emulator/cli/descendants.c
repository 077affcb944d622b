#include "cli/descendants.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/attachment.h"

void descendants_adopt(void)
{
	prctl(PR_SET_CHILD_SUBREAPER, 1);
}

/* An emulator leaves by itself, once nobody uses it. Killing it would leave its folder behind. */
static bool is_emulator(pid_t pid)
{
	static const char expected[] = "softhca\0serve\0" SPAWNED_ARGUMENT;
	char path[64], found[sizeof(expected)];

	snprintf(path, sizeof(path), "/proc/%d/cmdline", pid);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;

	bool matches = read(fd, found, sizeof(found)) == sizeof(found) &&
		       !memcmp(found, expected, sizeof(found));
	close(fd);
	return matches;
}

/* Returns false if there was none to end. */
static bool end_children(void)
{
	FILE *children = fopen("/proc/thread-self/children", "re");
	char *word = NULL;
	size_t room = 0;
	bool ended_any = false;

	while (children && getdelim(&word, &room, ' ', children) > 0) {
		pid_t pid = (pid_t)strtol(word, NULL, 10);

		if (pid > 0 && !is_emulator(pid) && !kill(pid, SIGKILL))
			ended_any |= waitpid(pid, NULL, 0) == pid;
	}
	free(word);
	if (children)
		fclose(children);
	return ended_any;
}

/* Each generation that is ended leaves the next to this process, as its children. */
void descendants_end(void)
{
	while (end_children())
		;
}
