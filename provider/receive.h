/* Posting receives. The emulator looks for one only when a message arrives. */
#pragma once

#include "qp.h"

int receive_post(struct ibv_qp *verbs, struct ibv_recv_wr *request, struct ibv_recv_wr **refused);
int receive_post_to_srq(struct ibv_srq *verbs, struct ibv_recv_wr *request,
			struct ibv_recv_wr **refused);
