/* The stat family, which also has to show the stand-ins for device nodes as character devices. */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "preload.h"

/* The body of a function that has `status`, and for BY_PATH also `path`. */
#define DISGUISED(name, ...)                                       \
	int failed = NEXT(name)(__VA_ARGS__);                      \
	if (!failed)                                               \
		node_disguise(&status->st_mode, &status->st_rdev); \
	return failed

#define BY_PATH(name, ...)                      \
	struct path_buffer buffer;              \
	path = preload_redirect(path, &buffer); \
	DISGUISED(name, __VA_ARGS__)

/*
 * What programs built for glibc before 2.33 call. On 64 bits there is one version of the struct.
 * It goes on to the next library's new form: an earlier one's, such as fakeroot's, may be its
 * caller.
 */
#define OLD_FORM(name, parameters, ...)                             \
	__attribute__((visibility("default"))) int name parameters; \
	int name parameters                                         \
	{                                                           \
		__VA_ARGS__;                                        \
	}

// clang-format off
#define FAMILY(bits) \
	INTERPOSE(int, stat##bits, (const char *path, struct stat##bits *status)) \
	{ BY_PATH(stat##bits, path, status); } \
	INTERPOSE(int, lstat##bits, (const char *path, struct stat##bits *status)) \
	{ BY_PATH(lstat##bits, path, status); } \
	INTERPOSE(int, fstatat##bits, \
		  (int at, const char *path, struct stat##bits *status, int flags)) \
	{ BY_PATH(fstatat##bits, at, path, status, flags); } \
	INTERPOSE(int, fstat##bits, (int fd, struct stat##bits *status)) \
	{ DISGUISED(fstat##bits, fd, status); } \
	OLD_FORM(__xstat##bits, (int version, const char *path, struct stat##bits *status), \
		 BY_PATH(stat##bits, path, status)) \
	OLD_FORM(__lxstat##bits, (int version, const char *path, struct stat##bits *status), \
		 BY_PATH(lstat##bits, path, status)) \
	OLD_FORM(__fxstat##bits, (int version, int fd, struct stat##bits *status), \
		 DISGUISED(fstat##bits, fd, status)) \
	OLD_FORM(__fxstatat##bits, \
		 (int version, int at, const char *path, struct stat##bits *status, int flags), \
		 BY_PATH(fstatat##bits, at, path, status, flags))

FAMILY()
FAMILY(64)
// clang-format on

INTERPOSE(int, statx,
	  (int at, const char *path, int flags, unsigned int mask, struct statx *status))
{
	struct path_buffer buffer;

	if (NEXT(statx)(at, preload_redirect(path, &buffer), flags, mask, status))
		return -1;

	mode_t mode = status->stx_mode;
	dev_t device = makedev(status->stx_rdev_major, status->stx_rdev_minor);
	node_disguise(&mode, &device);
	status->stx_mode = mode;
	status->stx_rdev_major = major(device);
	status->stx_rdev_minor = minor(device);
	return 0;
}
