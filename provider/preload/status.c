/* The stat family, which also has to show the stand-ins for device nodes as character devices. */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "preload.h"

#define DISGUISED(result)                                          \
	int failed = result;                                       \
	if (!failed)                                               \
		node_disguise(&status->st_mode, &status->st_rdev); \
	return failed

#define BY_PATH(name, parameters, ...)                  \
	INTERPOSE(int, name, parameters)                \
	{                                               \
		struct path_buffer buffer;              \
		path = preload_redirect(path, &buffer); \
		DISGUISED(NEXT(name)(__VA_ARGS__));     \
	}

#define BY_DESCRIPTOR(name, type)                           \
	INTERPOSE(int, name, (int fd, struct type *status)) \
	{                                                   \
		DISGUISED(NEXT(name)(fd, status));          \
	}

/* What programs built for glibc before 2.33 call. On 64 bits there is one version of the struct. */
#define OLD_FORM(name, parameters, call)                            \
	__attribute__((visibility("default"))) int name parameters; \
	int name parameters                                         \
	{                                                           \
		return call;                                        \
	}

// clang-format off
#define FAMILY(bits) \
	BY_PATH(stat##bits, (const char *path, struct stat##bits *status), path, status) \
	BY_PATH(lstat##bits, (const char *path, struct stat##bits *status), path, status) \
	BY_PATH(fstatat##bits, (int at, const char *path, struct stat##bits *status, int flags), \
		at, path, status, flags) \
	BY_DESCRIPTOR(fstat##bits, stat##bits) \
	OLD_FORM(__xstat##bits, (int version, const char *path, struct stat##bits *status), \
		 stat##bits(path, status)) \
	OLD_FORM(__lxstat##bits, (int version, const char *path, struct stat##bits *status), \
		 lstat##bits(path, status)) \
	OLD_FORM(__fxstat##bits, (int version, int fd, struct stat##bits *status), \
		 fstat##bits(fd, status)) \
	OLD_FORM(__fxstatat##bits, \
		 (int version, int at, const char *path, struct stat##bits *status, int flags), \
		 fstatat##bits(at, path, status, flags))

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
