#include "cli/environment.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "observe/names.h"
#include "observe/text.h"
#include "server/complain.h"
#include "server/system.h"
#include "softhca/environment.h"
#include "softhca/version.h"

/* The loader splits its list and expands $LIB, and has no quoting. */
#define UNLISTABLE " :;$"
#define PRELOAD_FILE "libsofthca-preload.so"
/* AddressSanitizer otherwise insists on being the first library. */
#define ASAN_ALLOW_PRELOAD "verify_asan_link_order=0"

/* It is found from the command's own place, so that the tree can be moved. */
bool environment_find_file(const char *name, char path[PATH_MAX])
{
	char program[PATH_MAX], installed[2 * PATH_MAX], as_built[2 * PATH_MAX];

	if (!find_own_program(program))
		return COMPLAIN("cannot find its own program; mount /proc");
	*strrchr(program, '/') = '\0';
	snprintf(installed, sizeof(installed), "%s/" SOFTHCA_INSTALLED_LIBRARY_FOLDER "/%s",
		 program, name);
	snprintf(as_built, sizeof(as_built), "%s/" SOFTHCA_LIBRARY_FOLDER "/%s", program, name);
	if (!realpath(installed, path) && !realpath(as_built, path))
		return COMPLAIN("%s is missing; build or install softhca again",
				printable(installed).text);
	return true;
}

bool environment_find_libraries(char folder[PATH_MAX])
{
	if (!environment_find_file(PRELOAD_FILE, folder) ||
	    !environment_find_file(SOFTHCA_PROVIDER_FILE, folder))
		return false;
	*strrchr(folder, '/') = '\0';
	return true;
}

static bool link_if_unlistable(const char *emulator_folder, char libraries[PATH_MAX])
{
	char link[PATH_MAX];

	if (!strpbrk(libraries, UNLISTABLE))
		return true;
	snprintf(link, sizeof(link), "%s/lib", emulator_folder);
	if (strpbrk(link, UNLISTABLE) || (symlink(libraries, link) && access(link, X_OK)))
		return COMPLAIN("%s can't be preloaded from; move softhca to a path with no space, "
				"colon or $",
				printable(libraries).text);
	memcpy(libraries, link, sizeof(link));
	return true;
}

/* Takes `value`, which may be NULL for want of memory. */
static bool add(struct environment *environment, const char *name, char *value)
{
	environment->variables[environment->count].name = name;
	environment->variables[environment->count++].value = value;
	return value || COMPLAIN("out of memory");
}

static bool add_to_list(struct environment *environment, const char *name, const char *folder,
			const char *item)
{
	const char *before = getenv(name);
	char entry[PATH_MAX + 64];
	char *value;

	snprintf(entry, sizeof(entry), "%s%s%s", folder, folder[0] ? "/" : "", item);
	if (!before || !before[0] || strstr(before, entry))
		value = strdup(before && before[0] ? before : entry);
	else if (asprintf(&value, "%s:%s", before, entry) < 0)
		value = NULL;
	return add(environment, name, value);
}

/* Off a cluster, what has been inherited from one is made void. */
static bool add_host(struct environment *environment, const struct attachment *attachment)
{
	if (!attachment->is_cluster && !getenv(SOFTHCA_ENV_HOST_INDEX))
		return true;
	return add(environment, SOFTHCA_ENV_HOST,
		   strdup(attachment->is_cluster ? attachment->host : "")) &&
	       add(environment, SOFTHCA_ENV_HOST_INDEX,
		   strdup(phrase_of("%u", attachment->host_index).text));
}

bool environment_compose(const struct attachment *attachment, uint64_t run,
			 struct environment *environment)
{
	const char *folder = attachment->folder.path;
	char libraries[PATH_MAX], token[32];

	environment->count = 0;
	snprintf(token, sizeof(token), "%llx", (unsigned long long)run);
	if (environment_find_libraries(libraries) && link_if_unlistable(folder, libraries) &&
	    add(environment, SOFTHCA_ENV_FOLDER, strdup(folder)) &&
	    add(environment, SOFTHCA_ENV_RUN, strdup(token)) && add_host(environment, attachment) &&
	    add_to_list(environment, "LD_PRELOAD", libraries, PRELOAD_FILE) &&
	    add_to_list(environment, "ASAN_OPTIONS", "", ASAN_ALLOW_PRELOAD))
		return true;
	environment_free(environment);
	return false;
}

void environment_free(struct environment *environment)
{
	while (environment->count)
		free(environment->variables[--environment->count].value);
}

static bool leads_to_emulator(const char *variable)
{
	static const char *const names[] = { SOFTHCA_ENV_FOLDER, SOFTHCA_ENV_RUN,
					     SOFTHCA_ENV_HOST,	 SOFTHCA_ENV_HOST_INDEX,
					     SOFTHCA_ENV_SOCKET, SOFTHCA_ENV_KEEPER,
					     "LD_PRELOAD" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strncmp(variable, names[i], strlen(names[i])) &&
		    variable[strlen(names[i])] == '=')
			return true;
	return false;
}

char **environment_without_emulator(void)
{
	size_t count = 0;

	while (environ[count])
		count++;

	char **variables = calloc(count + 1, sizeof(*variables));
	for (size_t i = 0, kept = 0; variables && i < count; i++)
		if (!leads_to_emulator(environ[i]))
			variables[kept++] = environ[i];
	return variables;
}
