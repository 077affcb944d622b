#include "server/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <isa-l/crc64.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "server/complain.h"
#include "server/system.h"
#include "softhca/socket.h"

#define SETTINGS_FILE "settings"
/* A folder's name is this, with the user's id, and then its key in hexadecimal. */
#define NAME_PREFIX "softhca-%u-"
#define KEY_DIGITS 16
#define OPEN_FOLDER (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
/* A younger one may be about to be locked, or still have programs that read it. */
#define FORGOTTEN_AFTER_S 600
#define USUAL_LEVELS 16

/* ISA-L 2.30's fast version assumes PCLMULQDQ, which some virtual CPUs lack. */
static uint64_t mix(uint64_t key, const void *data, size_t size_bytes)
{
	return crc64_ecma_refl_base(key, data, size_bytes);
}

static uint64_t key_of(const struct settings *settings)
{
	struct stat program = { 0 }, network = { 0 }, users = { 0 };
	char path[PATH_MAX];

	/* Under valgrind the link leads to valgrind, and only its text names this program. */
	if (!find_own_program(path) || stat(path, &program))
		stat("/proc/self/exe", &program);
	stat("/proc/self/ns/net", &network);
	stat("/proc/self/ns/user", &users);

	const uint64_t place[] = { program.st_size, program.st_mtim.tv_sec, program.st_mtim.tv_nsec,
				   network.st_ino, users.st_ino };
	uint64_t key = mix(0, place, sizeof(place));
	if (settings->fabric[0])
		return mix(key, settings->fabric, strlen(settings->fabric));

	const struct shape *shape = &settings->shape;
	key = mix(key, shape, offsetof(struct shape, profiles));
	for (uint32_t device = 0; device < shape->device_count; device++)
		key = mix(key, shape_profile(shape, device), sizeof(struct profile));
	return key;
}

static bool is_usable_base(const char *path)
{
	struct stat status;

	return path && path[0] == '/' && !stat(path, &status) && S_ISDIR(status.st_mode) &&
	       !access(path, W_OK | X_OK);
}

bool folder_locate(const struct settings *settings, struct folder *folder)
{
	/* Making and removing the sysfs tree takes several times as long on a disk as in memory. */
	const char *const bases[] = { getenv("XDG_RUNTIME_DIR"), getenv("TMPDIR"), "/dev/shm",
				      "/tmp" };
	unsigned long long key = key_of(settings);
	uid_t user = softhca_user();

	folder->fd = -1;
	for (size_t i = 0; i < ARRAY_SIZE(bases); i++) {
		if (!is_usable_base(bases[i]))
			continue;
		if (snprintf(folder->path, sizeof(folder->path), "%s/" NAME_PREFIX "%0*llx",
			     bases[i], user, KEY_DIGITS, key) < (int)sizeof(folder->path))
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

typedef int visitor(int parent, const char *name, void *argument);

/* Unlike readdir, this needs no memory. Stops at the first error that `visit` returns. */
static int visit_entries(int parent, const char *name, visitor *visit, void *argument)
{
	alignas(struct dirent64) char entries[2048];
	int fd = openat(parent, name, OPEN_FOLDER);
	int error = fd < 0 ? errno : 0;

	for (ssize_t size_bytes;
	     !error && (size_bytes = getdents64(fd, entries, sizeof(entries)));) {
		error = size_bytes < 0 ? errno : 0;
		for (ssize_t at = 0; !error && at < size_bytes;) {
			const struct dirent64 *entry = (const struct dirent64 *)(entries + at);

			if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
				error = visit(fd, entry->d_name, argument);
			at += entry->d_reclen;
		}
	}
	if (fd >= 0)
		close(fd);
	return error;
}

/* For a folder, adds its name to `path` instead, and returns EISDIR. */
static int unlink_or_descend(int parent, const char *name, void *path)
{
	size_t length = strlen(path);

	if (!unlinkat(parent, name, 0) || errno == ENOENT)
		return 0;
	if (errno != EISDIR)
		return errno;
	if (snprintf((char *)path + length, PATH_MAX - length, "/%s", name) >=
	    (int)(PATH_MAX - length))
		return ENAMETOOLONG;
	fchmodat(parent, name, 0700, 0);
	return EISDIR;
}

/* It takes a descriptor for each level, and leaves what it can't remove. */
static int remove_quickly(int parent, const char *name, void *levels_left)
{
	int levels_below = *(int *)levels_left - 1;

	if (unlinkat(parent, name, 0) && errno == EISDIR && levels_below) {
		visit_entries(parent, name, remove_quickly, &levels_below);
		unlinkat(parent, name, AT_REMOVEDIR);
	}
	return 0;
}

/* Follows no link, and needs only one descriptor, however deep the tree is. */
static int empty(int folder_fd)
{
	char path[PATH_MAX] = ".";

	visit_entries(folder_fd, path, remove_quickly, &(int){ USUAL_LEVELS });
	for (;;) {
		int error = visit_entries(folder_fd, path, unlink_or_descend, path);
		char *last_slash = strrchr(path, '/');

		if (error == EISDIR)
			continue;
		if (error || !last_slash)
			return error;
		if (unlinkat(folder_fd, path, AT_REMOVEDIR))
			return errno;
		*last_slash = '\0';
	}
}

/* EAGAIN if the emulator that had the folder removed it meanwhile. */
static int lock(int parent, const char *name, int fd)
{
	struct stat opened, named;

	if (fstat(fd, &opened) || !is_private(&opened))
		return EPERM;
	if (flock(fd, LOCK_EX | LOCK_NB))
		return errno == EWOULDBLOCK ? EEXIST : errno;
	if (fstatat(parent, name, &named, AT_SYMLINK_NOFOLLOW) || named.st_ino != opened.st_ino)
		return EAGAIN;
	return 0;
}

/* Whatever of this user's own is in the way gives way. EAGAIN if it has to be tried again. */
static int make(const char *path)
{
	struct stat status;

	if (mkdir(path, 0700) && errno != EEXIST)
		return errno;
	if (lstat(path, &status))
		return errno == ENOENT ? EAGAIN : errno;
	if (status.st_uid == geteuid() && !S_ISDIR(status.st_mode))
		return !unlink(path) || errno == ENOENT || errno == EISDIR ? EAGAIN : errno;
	if (!is_private(&status))
		return EPERM;
	if ((status.st_mode & 0700) != 0700)
		chmod(path, 0700);
	return 0;
}

static int try_claim(struct folder *folder)
{
	int error = make(folder->path);
	if (error)
		return error;

	int fd = open(folder->path, OPEN_FOLDER);
	if (fd < 0)
		return errno == ENOENT ? EAGAIN : errno;

	error = lock(AT_FDCWD, folder->path, fd);
	if (!error)
		error = empty(fd);
	if (error)
		close(fd);
	else
		folder->fd = fd;
	return error;
}

int folder_claim(struct folder *folder)
{
	int error;

	while ((error = try_claim(folder)) == EAGAIN)
		;
	/* This removes only a folder that has just been made, and so is empty. */
	if (is_shortage(error))
		rmdir(folder->path);
	return error;
}

void folder_remove(struct folder *folder)
{
	if (folder->fd < 0)
		return;
	empty(folder->fd);
	rmdir(folder->path);
	close(folder->fd);
	folder->fd = -1;
}

static bool is_named_as_folder(const char *name)
{
	char prefix[32];
	size_t length = (size_t)snprintf(prefix, sizeof(prefix), NAME_PREFIX, softhca_user());

	return !strncmp(name, prefix, length) &&
	       strspn(name + length, "0123456789abcdef") == KEY_DIGITS &&
	       !name[length + KEY_DIGITS];
}

static int remove_if_forgotten(int parent, const char *name, void *unused)
{
	int fd = is_named_as_folder(name) ? openat(parent, name, OPEN_FOLDER) : -1;
	struct stat status;

	if (fd < 0)
		return 0;
	if (!fstat(fd, &status) && time(NULL) - status.st_mtime > FORGOTTEN_AFTER_S &&
	    !lock(parent, name, fd) && !empty(fd))
		unlinkat(parent, name, AT_REMOVEDIR);
	close(fd);
	return 0;
}

void folder_remove_forgotten(const struct folder *folder)
{
	visit_entries(folder->fd, "..", remove_if_forgotten, NULL);
}

/* Whatever the umask, a process that has changed its user can search it. */
static int make_subfolder(const struct folder *folder, const char *path)
{
	if (mkdirat(folder->fd, path, 0755))
		return errno == EEXIST ? 0 : errno;
	return fchmodat(folder->fd, path, 0755, 0) ? errno : 0;
}

int folder_make_parents(const struct folder *folder, const char *name)
{
	char path[PATH_MAX];
	char *slash;

	snprintf(path, sizeof(path), "%s", name);
	/* Mostly only the innermost is missing, so the search goes up, and then down again. */
	while ((slash = strrchr(path, '/'))) {
		*slash = '\0';

		int error = make_subfolder(folder, path);
		if (error && error != ENOENT)
			return error;
		if (!error)
			break;
	}
	for (size_t end = strlen(path); name[end] && strchr(name + end + 1, '/');
	     end = strlen(path)) {
		path[end] = '/';

		int error = make_subfolder(folder, path);
		if (error)
			return error;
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
	int error =
		write(fd, data, size_bytes) == (ssize_t)size_bytes && !fchmod(fd, 0644) ? 0 : errno;
	if (!error && lseek(fd, 0, SEEK_END) > (off_t)size_bytes &&
	    ftruncate(fd, (off_t)size_bytes))
		error = errno;
	close(fd);
	return error;
}

int folder_reserve(const struct folder *folder, const char *name, size_t file_count)
{
	int fd = openat(folder->fd, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	if (fd < 0)
		return errno;

	int error = posix_fallocate(fd, 0, (off_t)file_count * getpagesize());
	close(fd);
	return error;
}

int folder_store_settings(const struct folder *folder, const struct settings *settings)
{
	return folder_write(folder, SETTINGS_FILE, settings, settings_used_bytes(settings));
}

int folder_load_settings(const char *path, struct settings *settings)
{
	char name[PATH_MAX];

	snprintf(name, sizeof(name), "%s/" SETTINGS_FILE, path);
	int fd = open(name, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return errno;

	ssize_t size_bytes = read(fd, settings, sizeof(*settings));
	close(fd);
	return size_bytes > 0 && settings_are_whole(settings, (size_t)size_bytes) ? 0 : EIO;
}
