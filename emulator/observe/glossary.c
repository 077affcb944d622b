#include "observe/glossary.h"

#define ENTRY(value, meaning, cure) [value] = { #value, meaning, cure }

#define NEVER_HERE "softhca never gives it."
#define RESET_THE_QP "Mend the cause, and then take the QP through RESET or make a new one."

const struct explanation glossary_statuses[GLOSSARY_STATUS_COUNT] = {
	ENTRY(IBV_WC_SUCCESS,
	      "The request is complete, and its buffers are the program's again. On UC and UD, "
	      "that means sent, not delivered.",
	      "Nothing is wrong."),
	ENTRY(IBV_WC_LOC_LEN_ERR,
	      "A length was wrong at this end: a message was longer than the receive, a send "
	      "longer than the port allows (on UD, the MTU), or an atomic's buffer not 8 bytes.",
	      "See receive-too-small, bad-request and misaligned-atomic."),
	ENTRY(IBV_WC_LOC_QP_OP_ERR,
	      "The request doesn't fit its QP: its address handle is gone or in another PD, or it "
	      "is a READ or an atomic and max_rd_atomic is 0.",
	      "See bad-request and peer-mismatch."),
	ENTRY(IBV_WC_LOC_EEC_OP_ERR,
	      "An error in an end-to-end context of the reliable datagram service, which no "
	      "current adapter has.",
	      NEVER_HERE),
	ENTRY(IBV_WC_LOC_PROT_ERR,
	      "A local buffer failed its key's checks, or its memory has gone.",
	      "See bad-lkey and mr-gone."),
	ENTRY(IBV_WC_WR_FLUSH_ERR,
	      "The request was not carried out, because its QP is in error. It is a consequence, "
	      "not a cause.",
	      "Look for the first completion with another status, or for an async event. After a "
	      "disconnect it is normal."),
	ENTRY(IBV_WC_MW_BIND_ERR, "Binding or invalidating a memory window failed.",
	      "The MR needs IBV_ACCESS_MW_BIND and must cover the window. A type 2 window must be "
	      "invalidated before it is bound again."),
	ENTRY(IBV_WC_BAD_RESP_ERR,
	      "A response didn't fit its request, as when the two ends cut a READ by different "
	      "MTUs.",
	      "See peer-mismatch."),
	ENTRY(IBV_WC_LOC_ACCESS_ERR,
	      "An arriving message that used this receive failed a protection check, such as a "
	      "SEND that invalidates a key which it may not.",
	      "Invalidate only a type 2 window that was bound through this connection."),
	ENTRY(IBV_WC_REM_INV_REQ_ERR,
	      "The responder refused the request as invalid: its QP doesn't allow the operation, "
	      "its receive was too short, an atomic was misaligned, or the MTUs or read depths "
	      "differ.",
	      "See qp-access-flags, receive-too-small, misaligned-atomic and peer-mismatch."),
	ENTRY(IBV_WC_REM_ACCESS_ERR, "The responder refused the rkey, the range or the rights.",
	      "See bad-rkey and mr-gone."),
	ENTRY(IBV_WC_REM_OP_ERR,
	      "The responder could not carry out a valid request, usually because its own receive "
	      "had a bad lkey.",
	      "Look at the peer's completions, and see bad-lkey."),
	ENTRY(IBV_WC_RETRY_EXC_ERR,
	      "No answer came, after retry_cnt retries. The peer is dead, not in RTR, or not the "
	      "QP that this one names; or the network loses too much.",
	      "See peer-mismatch."),
	ENTRY(IBV_WC_RNR_RETRY_EXC_ERR,
	      "The responder had no receive posted, after rnr_retry retries.",
	      "See no-receive-posted. An rnr_retry of 7 retries for ever."),
	ENTRY(IBV_WC_LOC_RDD_VIOL_ERR,
	      "The domains of a reliable datagram QP and its context differ.", NEVER_HERE),
	ENTRY(IBV_WC_REM_INV_RD_REQ_ERR, "The responder refused a reliable datagram request.",
	      NEVER_HERE),
	ENTRY(IBV_WC_REM_ABORT_ERR, "The requester gave up a reliable datagram message halfway.",
	      NEVER_HERE),
	ENTRY(IBV_WC_INV_EECN_ERR, "A reliable datagram request named no valid end-to-end context.",
	      NEVER_HERE),
	ENTRY(IBV_WC_INV_EEC_STATE_ERR,
	      "The end-to-end context of a reliable datagram request was in the wrong state.",
	      NEVER_HERE),
	ENTRY(IBV_WC_FATAL_ERR, "The adapter itself failed.",
	      "softhca reports that with IBV_EVENT_DEVICE_FATAL, and flushes the requests."),
	ENTRY(IBV_WC_RESP_TIMEOUT_ERR, "A management request got no response in time.", NEVER_HERE),
	ENTRY(IBV_WC_GENERAL_ERR, "An error that has no status of its own.", NEVER_HERE),
	ENTRY(IBV_WC_TM_ERR, "Tag matching failed.", NEVER_HERE),
	ENTRY(IBV_WC_TM_RNDV_INCOMPLETE, "Software has to finish a tag-matching rendezvous.",
	      NEVER_HERE),
};

const struct explanation glossary_events[GLOSSARY_EVENT_COUNT] = {
	ENTRY(IBV_EVENT_CQ_ERR, "A CQ has overrun or failed, and takes no more completions.",
	      "Destroy it and its QPs. See cq-overrun."),
	ENTRY(IBV_EVENT_QP_FATAL,
	      "A QP has gone to ERR for a reason that no completion can report, such as a failed "
	      "CQ or SRQ.",
	      RESET_THE_QP),
	ENTRY(IBV_EVENT_QP_REQ_ERR,
	      "This QP refused an invalid request from its peer, and has gone to ERR.",
	      "See qp-access-flags and peer-mismatch."),
	ENTRY(IBV_EVENT_QP_ACCESS_ERR,
	      "This QP refused an access by its peer, and has gone to ERR: a bad rkey, a "
	      "misaligned atomic, or too many READs at once.",
	      "See bad-rkey, misaligned-atomic and peer-mismatch."),
	ENTRY(IBV_EVENT_COMM_EST,
	      "The first packet has reached a QP that is still in RTR, so the peer is ready.",
	      "Move the QP to RTS. With rdma_cm, call rdma_notify."),
	ENTRY(IBV_EVENT_SQ_DRAINED, "A QP in SQD has finished the sends that it had begun.",
	      "Change its attributes now, and move it back to RTS."),
	ENTRY(IBV_EVENT_PATH_MIG, "The connection has moved to its alternate path.",
	      "Load a new alternate path and rearm, to be ready for another failure."),
	ENTRY(IBV_EVENT_PATH_MIG_ERR,
	      "The peer asked to migrate, but not along this QP's alternate path.",
	      "Give both ends alternate paths that match."),
	ENTRY(IBV_EVENT_DEVICE_FATAL,
	      "The device has failed, or its emulator has ended. Its QPs are flushed, and verbs "
	      "other than destroying fail with EIO.",
	      "Destroy everything, close the device, and open it again."),
	ENTRY(IBV_EVENT_PORT_ACTIVE, "The port is up, and carries packets.",
	      "Connections that failed meanwhile can be made again."),
	ENTRY(IBV_EVENT_PORT_ERR,
	      "The port is down. QPs keep their states, but their packets are lost, so reliable "
	      "ones run out of retries.",
	      "Wait for IBV_EVENT_PORT_ACTIVE, or use another port."),
	ENTRY(IBV_EVENT_LID_CHANGE,
	      "The port has a new LID. Paths that name the old one lead nowhere.",
	      "Query the port, tell the peers, and connect again."),
	ENTRY(IBV_EVENT_PKEY_CHANGE, "The port's P_Key table has changed.",
	      "Query it again, and check the indexes that QPs use."),
	ENTRY(IBV_EVENT_SM_CHANGE, "Another subnet manager has taken over.",
	      "Query the port for its new sm_lid."),
	ENTRY(IBV_EVENT_SRQ_ERR, "An SRQ has failed. Its QPs go to ERR.",
	      "Destroy the QPs, and then the SRQ."),
	ENTRY(IBV_EVENT_SRQ_LIMIT_REACHED,
	      "Fewer receives than srq_limit are left in an SRQ. The event comes once.",
	      "Post more, and set the limit again with ibv_modify_srq."),
	ENTRY(IBV_EVENT_QP_LAST_WQE_REACHED, "A QP in ERR will take no more receives from its SRQ.",
	      "Poll its last completions, and then destroy it."),
	ENTRY(IBV_EVENT_CLIENT_REREGISTER,
	      "The subnet manager may have forgotten this port's subscriptions.",
	      "Join multicast groups again."),
	ENTRY(IBV_EVENT_GID_CHANGE, "The port's GID table has changed.",
	      "Query it again, and check the indexes that are in use."),
	ENTRY(IBV_EVENT_WQ_FATAL, "A work queue for receive-side scaling has failed.", NEVER_HERE),
};
