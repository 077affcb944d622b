#include "observe/spool.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "softhca/thread.h"

#define BUFFER_BYTES (64 << 20)
#define WRITE_BYTES (256 << 10)
/* At the end, a file that takes nothing for this long is given up. */
#define PATIENCE_MS 2000

struct spool {
	int fd;
	pthread_t writer;
	pthread_mutex_t lock;
	pthread_cond_t has_work;
	/* Under the lock. */
	uint64_t added_bytes;
	uint64_t written_bytes;
	bool closing;
	struct spool_losses losses;
	uint8_t buffer[BUFFER_BYTES];
};

/* Returns the bytes written, or else -errno. */
static ssize_t write_some(int fd, const uint8_t *bytes, size_t size_bytes)
{
	struct pollfd room = { fd, POLLOUT, 0 };

	if (!poll(&room, 1, PATIENCE_MS))
		return -ETIMEDOUT;

	/* A socket can't be opened anew as non-blocking, but can be written to as if it were. */
	ssize_t written = send(fd, bytes, size_bytes, MSG_DONTWAIT);
	if (written < 0 && errno == ENOTSOCK)
		written = write(fd, bytes, size_bytes);
	if (written < 0)
		return errno == EAGAIN || errno == EINTR ? 0 : -errno;
	return written;
}

static void *run_writer(void *argument)
{
	struct spool *spool = argument;

	pthread_mutex_lock(&spool->lock);
	while (!spool->losses.error &&
	       (!spool->closing || spool->written_bytes != spool->added_bytes)) {
		if (spool->written_bytes == spool->added_bytes) {
			/* Starting over keeps the untouched part of the buffer out of memory. */
			spool->written_bytes = spool->added_bytes = 0;
			pthread_cond_wait(&spool->has_work, &spool->lock);
			continue;
		}

		size_t start = spool->written_bytes % BUFFER_BYTES;
		size_t size_bytes =
			MIN(spool->added_bytes - spool->written_bytes, BUFFER_BYTES - start);
		pthread_mutex_unlock(&spool->lock);
		ssize_t written =
			write_some(spool->fd, spool->buffer + start, MIN(size_bytes, WRITE_BYTES));
		pthread_mutex_lock(&spool->lock);

		if (written >= 0)
			spool->written_bytes += (uint64_t)written;
		else if (written != -ETIMEDOUT || spool->closing)
			spool->losses.error = (int)-written;
	}
	pthread_mutex_unlock(&spool->lock);
	return NULL;
}

static int start_writer(struct spool *spool)
{
	pthread_mutex_init(&spool->lock, NULL);
	pthread_cond_init(&spool->has_work, NULL);
	return softhca_thread_start(&spool->writer, run_writer, spool);
}

int spool_open(int fd, struct spool **opened)
{
	struct spool *spool = calloc(1, sizeof(*spool));

	if (spool)
		spool->fd = fd;
	int error = spool ? start_writer(spool) : ENOMEM;
	if (error) {
		close(fd);
		free(spool);
		return error;
	}
	*opened = spool;
	return 0;
}

static void append(struct spool *spool, const struct iovec *part)
{
	size_t start = spool->added_bytes % BUFFER_BYTES;
	size_t first_bytes = MIN(part->iov_len, BUFFER_BYTES - start);

	memcpy(spool->buffer + start, part->iov_base, first_bytes);
	memcpy(spool->buffer, (const uint8_t *)part->iov_base + first_bytes,
	       part->iov_len - first_bytes);
	spool->added_bytes += part->iov_len;
}

void spool_add(struct spool *spool, const struct iovec *parts, size_t part_count)
{
	size_t size_bytes = 0;

	for (size_t i = 0; i < part_count; i++)
		size_bytes += parts[i].iov_len;

	pthread_mutex_lock(&spool->lock);
	if (spool->losses.error ||
	    spool->added_bytes - spool->written_bytes + size_bytes > BUFFER_BYTES) {
		spool->losses.records++;
	} else {
		for (size_t i = 0; i < part_count; i++)
			append(spool, &parts[i]);
		pthread_cond_signal(&spool->has_work);
	}
	pthread_mutex_unlock(&spool->lock);
}

struct spool_losses spool_close(struct spool *spool)
{
	pthread_mutex_lock(&spool->lock);
	spool->closing = true;
	pthread_cond_signal(&spool->has_work);
	pthread_mutex_unlock(&spool->lock);
	pthread_join(spool->writer, NULL);

	struct spool_losses losses = spool->losses;
	losses.unwritten_bytes = spool->added_bytes - spool->written_bytes;
	if (close(spool->fd) && !losses.error)
		losses.error = errno;
	pthread_cond_destroy(&spool->has_work);
	pthread_mutex_destroy(&spool->lock);
	free(spool);
	return losses;
}
