/* XRC: one connection reaches the SRQs of a whole domain, in any process. */
#include <fcntl.h>
#include <stdio.h>

#include "fixture/fixture.h"

static FILE *domain_file;

static struct ibv_xrcd *try_open_domain(struct side *side, int flags)
{
	struct ibv_xrcd_init_attr init = { IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
					   fileno(domain_file), flags };

	side->init.comp_mask |= IBV_QP_INIT_ATTR_XRCD;
	return side->init.xrcd = TRY_OWN(ibv_open_xrcd(side->context, &init));
}

static int close_file(void *file)
{
	return fclose(file);
}

static void create_domain(struct side *side)
{
	domain_file = own(tmpfile(), close_file, "tmpfile");
	assert_non_null(try_open_domain(side, O_CREAT | O_EXCL));
}

static uint32_t use_xrc_srq(struct side *side)
{
	struct ibv_srq_init_attr_ex init = {
		.attr = { .max_wr = 4, .max_sge = 1 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = side->pd,
		.xrcd = side->init.xrcd,
		.cq = side->cq,
	};
	uint32_t number = 0;

	side->init.srq = OWN(ibv_create_srq_ex(side->context, &init));
	assert_ok(ibv_get_srq_num(side->init.srq, &number));
	return number;
}

static void connect_xrc(struct side *a, struct side *b)
{
	create_domain(b);
	use_qp(a, IBV_QPT_XRC_SEND);
	use_qp(b, IBV_QPT_XRC_RECV);
	connect_sides(a, b, IBV_QPT_XRC_SEND);
	a->peer.srq_number = use_xrc_srq(b);
}

TEST(send_write_read_and_atomic_work)
{
	connect_xrc(a, b);
	assert_int_equal(deliver(a, b, 3000).qp_num, b->qp->qp_num);
	assert_copied(b->buffer, a->buffer, 3000);
	transfer(a, IBV_WR_RDMA_WRITE, 5000);
	assert_copied(b->buffer, a->buffer, 5000);
	transfer(a, IBV_WR_ATOMIC_FETCH_AND_ADD, 8);
	transfer(a, IBV_WR_RDMA_READ, 8);
	assert_int_equal(a->buffer[0], 2);
}

TEST(srq_of_another_domain_is_out_of_reach)
{
	connect_xrc(a, b);
	create_domain(b);
	a->peer.srq_number = use_xrc_srq(b);
	post_receive(b, 8);
	prepare(a, IBV_WR_SEND, 8);
	submit_and_expect(a, IBV_WC_REM_ACCESS_ERR);
	expect_event(b, IBV_EVENT_QP_ACCESS_ERR, b->qp);
	expect_no_completion(b);
}

TEST(domain_opens_like_a_file_and_is_held_by_its_users)
{
	connect_xrc(a, b);
	assert_int_equal(try_release(b->init.xrcd), EBUSY);
	assert_null(try_open_domain(a, O_CREAT | O_EXCL));
	assert_non_null(try_open_domain(a, 0));
}

static void receive_through_anothers_qp(struct side *creator, int socket)
{
	struct side *side = side_open(LAST_DEVICE);
	struct ibv_qp_open_attr attributes = {
		.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
		.qp_num = creator->qp->qp_num,
		.xrcd = try_open_domain(side, 0),
		.qp_type = IBV_QPT_XRC_RECV,
	};
	uint32_t number = use_xrc_srq(side);

	side->qp = OWN(ibv_open_qp(side->context, &attributes));
	post_receive(side, 100);
	tell(socket, &number, sizeof(number));
	assert_int_equal(expect(side, IBV_WC_SUCCESS).byte_len, 100);
	assert_int_equal(side->buffer[99], 100);
	meet(socket);
	move_to(side, IBV_QPS_ERR);
	expect_event(side, IBV_EVENT_QP_LAST_WQE_REACHED, side->qp);
}

TEST(opened_qp_outlives_its_creators_handle_and_serves_another_process)
{
	connect_xrc(a, b);

	struct child *child = child_start(receive_through_anothers_qp, b);
	hear(child->socket, &a->peer.srq_number, sizeof(uint32_t));
	release(b->qp);
	transfer(a, IBV_WR_SEND, 100);
	meet(child->socket);
	child_expect_success(child);
}
