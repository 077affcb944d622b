/*
 * What this machine takes for the steps that no emulator of this design can leave out: one thread,
 * no protocol, and no checks.
 */
#include <arpa/inet.h>
#include <err.h>
#include <isa-l/crc.h>
#include <netinet/udp.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "figures.h"

#define MESSAGE_BYTES (64 << 10)
/* The most whole packets of either MTU that one send takes. */
#define TRAIN_BYTES (60 << 10)
#define SMALL_BYTES 8
#define DURATION_US 100000
#define REPEATS_PER_LOOK_AT_CLOCK 16

/* A forked child has these at the same addresses. */
static alignas(4096) uint8_t source[MESSAGE_BYTES], target[MESSAGE_BYTES], staging[MESSAGE_BYTES];
static pid_t child;
static int udp_fd;
static int mtu_bytes;

static void need(bool succeeded, const char *what)
{
	if (!succeeded)
		err(1, "%s", what);
}

static void start_child(int (*pastime)(void))
{
	child = fork();
	need(child >= 0, "fork");
	if (child)
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;;)
		pastime();
}

static void end_child(void)
{
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

/* A socket that sends to itself. */
static void open_socket(void)
{
	struct sockaddr_in name = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	struct sockaddr *any = (struct sockaddr *)&name;
	socklen_t size = sizeof(name);

	udp_fd = socket(AF_INET, SOCK_DGRAM, 0);
	need(udp_fd >= 0 && !bind(udp_fd, any, size) && !getsockname(udp_fd, any, &size) &&
		     !connect(udp_fd, any, size),
	     "UDP socket");
	need(!setsockopt(udp_fd, SOL_UDP, UDP_GRO, &(int){ 1 }, sizeof(int)), "UDP_GRO");
}

static void use_mtu(int bytes)
{
	mtu_bytes = bytes;
	need(!setsockopt(udp_fd, SOL_UDP, UDP_SEGMENT, &bytes, sizeof(bytes)), "UDP_SEGMENT");
}

static void read_from_child(size_t bytes)
{
	need(process_vm_readv(child, &(struct iovec){ staging, bytes }, 1,
			      &(struct iovec){ source, bytes }, 1, 0) == (ssize_t)bytes,
	     "process_vm_readv");
}

static void write_to_child(size_t bytes)
{
	need(process_vm_writev(child, &(struct iovec){ staging, bytes }, 1,
			       &(struct iovec){ target, bytes }, 1, 0) == (ssize_t)bytes,
	     "process_vm_writev");
}

static void pass_socket(size_t bytes)
{
	need(send(udp_fd, staging, bytes, 0) == (ssize_t)bytes &&
		     recv(udp_fd, staging, bytes, 0) == (ssize_t)bytes,
	     "send and recv");
}

static void compute_crcs(size_t bytes)
{
	for (size_t offset_bytes = 0; offset_bytes < bytes; offset_bytes += mtu_bytes)
		crc32_gzip_refl(0, staging + offset_bytes, mtu_bytes);
}

static void copy_locally(size_t bytes)
{
	read_from_child(bytes);
	write_to_child(bytes);
}

static void copy_by_udp(size_t bytes)
{
	read_from_child(bytes);
	compute_crcs(bytes);
	pass_socket(bytes);
	compute_crcs(bytes);
	write_to_child(bytes);
}

static void yield(size_t bytes)
{
	sched_yield();
}

static double mean_us(void (*step)(size_t bytes), size_t bytes)
{
	double began_us = now_us();
	int count = 0;

	for (; now_us() < began_us + DURATION_US; count += REPEATS_PER_LOOK_AT_CLOCK)
		for (int i = 0; i < REPEATS_PER_LOOK_AT_CLOCK; i++)
			step(bytes);
	return (now_us() - began_us) / count;
}

static double gbits_per_s(void (*step)(size_t bytes), size_t bytes)
{
	return 8 * (double)bytes / mean_us(step, bytes) / 1000;
}

static void stay_on_this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	need(!sched_setaffinity(0, sizeof(cpus), &cpus), "sched_setaffinity");
}

int main(void)
{
	open_socket();
	start_child(pause);
	report("local", gbits_per_s(copy_locally, MESSAGE_BYTES));
	report("write", mean_us(write_to_child, SMALL_BYTES));
	report("datagram", mean_us(pass_socket, SMALL_BYTES));
	use_mtu(4096);
	report("udp4096", gbits_per_s(copy_by_udp, TRAIN_BYTES));
	use_mtu(1024);
	report("udp1024", gbits_per_s(copy_by_udp, TRAIN_BYTES));
	end_child();

	/* Each yield here comes back after one of the child's. */
	stay_on_this_cpu();
	start_child(sched_yield);
	report("switch", mean_us(yield, 0) / 2);
	end_child();
	return 0;
}
