/* Runs a command with process_vm_readv and process_vm_writev refused, as some containers do. */
#include <errno.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

#include "fixture/seccomp.h"

int main(int argc, char **argv)
{
	const int calls[] = { SYS_process_vm_readv, SYS_process_vm_writev };

	if (argc < 2 || !seccomp_filter(calls, 2, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW) ||
	    process_vm_readv(getpid(), NULL, 0, NULL, 0, 0) != -1) {
		fputs("without_process_vm: no command, or the filter does not work\n", stderr);
		return 1;
	}
	execv(argv[1], argv + 1);
	perror(argv[1]);
	return 1;
}
