/*
 * Random work for one direction of a reliable connection, and what must come of it.
 *
 * All memory starts as zeroes. Data is checked when a completion vouches for it, and is then
 * cleared. So a byte that lands twice, late or in the wrong place is still there at the end, and a
 * source that is read after its completion delivers the wrong data.
 */
#pragma once

#include "harness/buffer.h"

#define STREAM_MAX_JOBS 100

struct job {
	struct softhca_send_wqe wqe;
	const uint8_t *data;
	uint32_t size_bytes;
	struct buffer local;
	struct buffer remote;
	bool lends_remote; /* to the next job, which clears it */
	uint64_t original; /* what an atomic must find */
};

struct stream {
	struct qp *from;
	struct qp *to;
	uint32_t srq_number;
	uint64_t *random;

	uint64_t *counter; /* that all its atomics work on */
	uint64_t final_count;

	struct job jobs[STREAM_MAX_JOBS];
	uint32_t job_count;
	uint32_t posted;
	uint32_t completed;
	uint32_t received; /* the jobs up to the last that has completed a receive */
};

/* The first four fields must be set, and the QPs connected. */
void stream_plan(struct stream *stream);
/* Posts a few more jobs, as far as there are any and they fit. */
void stream_post(struct stream *stream);
void stream_check_send(struct stream *stream, const struct softhca_cqe *cqe);
void stream_check_receive(struct stream *stream, const struct softhca_cqe *cqe,
			  const struct buffer *receive);
void stream_check_end(struct stream *stream);
