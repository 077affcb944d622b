#include "host/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <isa-l/crc64.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/complain.h"

#define SETTINGS_FILE "settings"

/* ISA-L 2.30's fast version assumes PCLMULQDQ, which some virtual CPUs lack. */
static uint64_t mix(uint64_t key, const void *data, size_t size_bytes)
{
	return crc64_ecma_refl_base(key, data, size_bytes);
}

static uint64_t key_of(const struct settings *settings)
{
	struct stat program = { 0 }, network = { 0 }, users = { 0 };

	stat("/proc/self/exe", &program);
	stat("/proc/self/ns/net", &network);
	stat("/proc/self/ns/user", &users);

	const uint64_t place[] = { program.st_size, program.st_mtim.tv_sec, program.st_mtim.tv_nsec,
				   network.st_ino, users.st_ino };
	uint64_t key = mix(0, place, sizeof(place));
	if (settings->fabric[0])
		return mix(key, settings->fabric, strlen(settings->fabric));
	return mix(key, &settings->shape, sizeof(settings->shape));
}

bool folder_locate(const struct settings *settings, struct folder *folder)
{
	/* Making and removing the sysfs tree takes several times as long on a disk as in memory. */
	const char *const bases[] = { getenv("XDG_RUNTIME_DIR"), getenv("TMPDIR"), "/dev/shm",
				      "/tmp" };
	unsigned long long key = key_of(settings);

	folder->fd = -1;
	for (size_t i = 0; i < ARRAY_SIZE(bases); i++) {
		if (!bases[i] || bases[i][0] != '/' || access(bases[i], W_OK | X_OK))
			continue;
		if (snprintf(folder->path, sizeof(folder->path), "%s/softhca-%u-%016llx", bases[i],
			     geteuid(), key) < (int)sizeof(folder->path))
			return true;
	}
	return COMPLAIN("there is nowhere to put the emulator's socket; set TMPDIR to a writable "
			"folder with a short path");
}

static bool is_private(const struct stat *status)
{
	return S_ISDIR(status->st_mode) && status->st_uid == geteuid() && !(status->st_mode & 077);
}

bool folder_is_private(const char *path)
{
	struct stat status;

	return !lstat(path, &status) && is_private(&status);
}

/* Follows no link. The depth is that of the emulator's own trees. */
static void empty(int parent, const char *name) // NOLINT(misc-no-recursion)
{
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	DIR *entries = fd < 0 ? NULL : fdopendir(fd);
	if (!entries)
		return;

	for (const struct dirent *entry; (entry = readdir(entries));) {
		if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..") ||
		    !unlinkat(fd, entry->d_name, 0))
			continue;
		empty(fd, entry->d_name);
		unlinkat(fd, entry->d_name, AT_REMOVEDIR);
	}
	closedir(entries);
}

/* EAGAIN if the emulator that had the folder removed it meanwhile. */
static int lock(const char *path, int fd)
{
	struct stat opened, named;

	if (fstat(fd, &opened) || !is_private(&opened))
		return EPERM;
	if (flock(fd, LOCK_EX | LOCK_NB))
		return errno == EWOULDBLOCK ? EEXIST : errno;
	return !lstat(path, &named) && named.st_ino == opened.st_ino ? 0 : EAGAIN;
}

int folder_claim(struct folder *folder)
{
	for (;;) {
		if (mkdir(folder->path, 0700) && errno != EEXIST)
			return errno;

		int fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		if (fd < 0 && errno == ENOENT)
			continue;
		if (fd < 0)
			return errno == EMFILE || errno == ENFILE ? errno : EPERM;

		int error = lock(folder->path, fd);
		if (!error) {
			folder->fd = fd;
			empty(fd, ".");
			return 0;
		}
		close(fd);
		if (error != EAGAIN)
			return error;
	}
}

void folder_remove(struct folder *folder)
{
	if (folder->fd < 0)
		return;
	empty(folder->fd, ".");
	rmdir(folder->path);
	close(folder->fd);
	folder->fd = -1;
}

int folder_make_parents(const struct folder *folder, const char *name)
{
	char path[PATH_MAX];

	for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
		snprintf(path, sizeof(path), "%.*s", (int)(slash - name), name);
		if (mkdirat(folder->fd, path, 0755) && errno != EEXIST)
			return errno;
	}
	return 0;
}

/* A file is overwritten in place, so a reader never finds it empty. */
int folder_write(const struct folder *folder, const char *name, const void *data, size_t size_bytes)
{
	int fd = openat(folder->fd, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);

	if (fd < 0 && errno == ENOENT && !folder_make_parents(folder, name))
		fd = openat(folder->fd, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
	if (fd < 0)
		return errno;

	errno = ENOSPC; /* for a short write */
	int error = write(fd, data, size_bytes) == (ssize_t)size_bytes ? 0 : errno;
	if (!error && lseek(fd, 0, SEEK_END) > (off_t)size_bytes &&
	    ftruncate(fd, (off_t)size_bytes))
		error = errno;
	close(fd);
	return error;
}

int folder_store_settings(const struct folder *folder, const struct settings *settings)
{
	return folder_write(folder, SETTINGS_FILE, settings, sizeof(*settings));
}

int folder_load_settings(const char *path, struct settings *settings)
{
	char name[PATH_MAX];

	snprintf(name, sizeof(name), "%s/" SETTINGS_FILE, path);
	int fd = open(name, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return errno;

	int error = read(fd, settings, sizeof(*settings)) == sizeof(*settings) ? 0 : EIO;
	close(fd);
	return error;
}
