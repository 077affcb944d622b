#include "abi/release.h"

#include <ctype.h>
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "abi/abi.h"

#define STEM "libibverbs"
#define SONAME STEM ".so.1"
#define QUOTE(text) #text
#define TEXT_OF(number) QUOTE(number)

#if SOFTHCA_RDMA_CORE_FIRST == SOFTHCA_RDMA_CORE_LAST
#define RELEASES TEXT_OF(SOFTHCA_RDMA_CORE_FIRST)
#else
#define RELEASES TEXT_OF(SOFTHCA_RDMA_CORE_FIRST) " to " TEXT_OF(SOFTHCA_RDMA_CORE_LAST)
#endif

/* The file is libibverbs.so.1.x.RELEASE.y. Returns 0 for a copy with a shorter name. */
static long release_in_name(const char *path)
{
	const char *version = strstr(basename(path), ".so.1.");
	const char *dot = version ? strchr(version + strlen(".so.1."), '.') : NULL;

	return dot ? strtol(dot + 1, NULL, 10) : 0;
}

/* `struct ibv_qp_ex` grew in 44 and 45, which moved the flag that this function reads. */
static bool has_our_qp_layout(void *library)
{
	__typeof__(&ibv_qp_to_qp_ex) to_extended = dlsym(library, "ibv_qp_to_qp_ex");
	struct abi_qp with_room[2] = { { .features = ABI_QP_EXTENDED } };

	return to_extended && to_extended(&with_room[0].verbs);
}

/* These two verbs came with slots in the table of operations, and no new ABI number. */
static bool has_our_layouts(void *library)
{
	bool is_62_or_later = dlsym(library, "ibv_query_port_speed");

	return dlsym(library, "verbs_register_driver_" TEXT_OF(SOFTHCA_PRIVATE_ABI)) &&
	       dlsym(library, "ibv_query_qp_data_in_order") &&
	       is_62_or_later == (SOFTHCA_RDMA_CORE >= 62) && has_our_qp_layout(library);
}

static bool refuse(char *path, const char *reason)
{
	static atomic_flag has_said = ATOMIC_FLAG_INIT;

	for (char *letter = path; *letter; letter++)
		if (iscntrl((unsigned char)*letter))
			*letter = '?';
	if (!atomic_flag_test_and_set(&has_said))
		fprintf(stderr, "softhca: this program has loaded %s, %s\n", path, reason);
	return false;
}

static bool judge(void *library, bool provider_binds_to_it)
{
	char path[PATH_MAX], name[32] = "another release", reason[256];
	struct link_map *loaded;

	if (dlinfo(library, RTLD_DI_LINKMAP, &loaded))
		return true;
	if (!realpath(loaded->l_name, path))
		snprintf(path, sizeof(path), "%s", loaded->l_name);
	if (!provider_binds_to_it)
		return refuse(path, "a private copy that no provider can join; link the program "
				    "with " SONAME);

	long release = release_in_name(path);
	if (release ? release >= SOFTHCA_RDMA_CORE_FIRST && release <= SOFTHCA_RDMA_CORE_LAST :
		      has_our_layouts(library))
		return true;
	if (release)
		snprintf(name, sizeof(name), "rdma-core %ld", release);
	snprintf(reason, sizeof(reason),
		 "of %s, but softhca was built for rdma-core " RELEASES "; build softhca in a new "
		 "folder, with that library's prefix in CMAKE_PREFIX_PATH",
		 name);
	return refuse(path, reason);
}

/* NULL if the call is not libibverbs', or came through a sanitizer or another preloaded library. */
static void *open_calling_library(const void *caller)
{
	Dl_info found;

	if (!dladdr(caller, &found) || strncmp(basename(found.dli_fname), STEM, strlen(STEM)) != 0)
		return NULL;
	return dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

bool abi_release_fits(const void *caller)
{
	int saved_errno = errno;
	void *by_soname = dlopen(SONAME, RTLD_LAZY | RTLD_NOLOAD);
	void *calling = open_calling_library(caller);
	void *library = calling ? calling : by_soname;
	bool fits = !library || judge(library, library == by_soname);

	if (calling)
		dlclose(calling);
	if (by_soname)
		dlclose(by_soname);
	/* A look-up that failed here is none of the program's business. */
	dlerror();
	errno = saved_errno;
	return fits;
}
