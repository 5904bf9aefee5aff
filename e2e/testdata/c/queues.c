/* Send, receive and completion queues at their limits, and their events. */
#include "fixture.h"

static int post_unsignalled(void)
{
	struct ibv_send_wr *wr = request(&a, IBV_WR_RDMA_WRITE, 8);
	wr->send_flags = 0;
	return post(&a, wr);
}

/* As on hardware, only a completion frees a slot. */
static void send_queue_full(void)
{
	CONNECT();
	for (unsigned i = 1; i < a.cap.max_send_wr; i++)
		OK(post_unsignalled());
	perform(&a, request(&a, IBV_WR_RDMA_WRITE, 8));

	for (unsigned i = 0; i < a.cap.max_send_wr; i++)
		OK(post_unsignalled());
	perform(&b, request(&b, IBV_WR_RDMA_READ, 8)); /* gives the acknowledgements time to arrive */
	EQUAL(post_unsignalled(), ENOMEM);
}

/* Posting a receive makes no system call, and yet it must be flushed. */
static void drain_with_marker(void)
{
	CONNECT();
	receive(&b, 1, 8);
	receive(&b, 2, 8);
	enter_error(&b);
	for (int id = 1; id <= 4; id++) {
		if (id > 2)
			receive(&b, id, 8);
		struct ibv_wc wc = completion(&b);
		EQUAL(wc.wr_id, id);
		EQUAL(wc.status, IBV_WC_WR_FLUSH_ERR);
		EQUAL(wc.qp_num, b.qp->qp_num);
	}
}

static void send_to_receive(uint64_t id)
{
	perform(&a, request(&a, IBV_WR_SEND, 8));
	EQUAL(success(&b).wr_id, id);
}

static struct ibv_srq_attr srq_attr(void)
{
	struct ibv_srq_attr attr;
	OK(ibv_query_srq(b.srq, &attr));
	return attr;
}

static void srq_limit(void)
{
	CONNECT(.srq_size = 8);
	for (int id = 1; id <= 4; id++)
		receive(&b, id, 8);
	OK(ibv_modify_srq(b.srq, &(struct ibv_srq_attr){.srq_limit = 3}, IBV_SRQ_LIMIT));
	send_to_receive(1);
	CHECK(!readable(b.context->async_fd));
	EQUAL(srq_attr().srq_limit, 3);

	send_to_receive(2);
	struct ibv_async_event event = next_event(&b);
	EQUAL(event.event_type, IBV_EVENT_SRQ_LIMIT_REACHED);
	CHECK(event.element.srq == b.srq);

	send_to_receive(3);
	EQUAL(srq_attr().srq_limit, 0);
	CHECK(!readable(b.context->async_fd));
}

static void srq_resize(void)
{
	CONNECT(.srq_size = 3);
	for (int id = 1; id <= 3; id++)
		receive(&b, id, 8);
	send_to_receive(1);
	EQUAL(ibv_modify_srq(b.srq, &(struct ibv_srq_attr){.max_wr = 1}, IBV_SRQ_MAX_WR), EINVAL);
	OK(ibv_modify_srq(b.srq, &(struct ibv_srq_attr){.max_wr = 100}, IBV_SRQ_MAX_WR));
	CHECK(srq_attr().max_wr >= 100);
	for (int id = 4; id <= 100; id++)
		receive(&b, id, 8);
	for (int id = 2; id <= 100; id++)
		send_to_receive(id);
}

static void srq_last_wqe(void)
{
	CONNECT(.srq_size = 8);
	receive(&b, 1, 8);
	enter_error(&b);
	struct ibv_async_event event = next_event(&b);
	EQUAL(event.event_type, IBV_EVENT_QP_LAST_WQE_REACHED);
	CHECK(event.element.qp == b.qp);

	struct ibv_wc wc;
	EQUAL(ibv_poll_cq(b.cq, 1, &wc), 0); /* The receive stays for other QPs. */
	OK(ibv_destroy_qp(b.qp));
	OK(ibv_destroy_srq(b.srq));
}

static void cq_overrun(void)
{
	CONNECT(.cq_size = 3);
	for (int i = 0; i <= a.cq->cqe; i++)
		OK(post(&a, request(&a, IBV_WR_RDMA_WRITE, 8)));
	struct ibv_async_event event = next_event(&a);
	EQUAL(event.event_type, IBV_EVENT_CQ_ERR);
	CHECK(event.element.cq == a.cq);
	event = next_event(&a);
	EQUAL(event.event_type, IBV_EVENT_QP_FATAL);
	CHECK(event.element.qp == a.qp);
	EQUAL(state(&a), IBV_QPS_ERR);
}

static void cq_resize(void)
{
	CONNECT(.cq_size = 3);
	for (int id = 1; id <= 10; id++) {
		receive(&b, id, 8);
		perform(&a, request(&a, IBV_WR_SEND, 8));
		if (id == 3)
			OK(ibv_resize_cq(b.cq, 10));
	}
	for (int id = 1; id <= 10; id++)
		EQUAL(success(&b).wr_id, id);
}

static void send_with(unsigned flags)
{
	receive(&b, 1, 8);
	struct ibv_send_wr *wr = request(&a, IBV_WR_SEND, 8);
	wr->send_flags |= flags;
	perform(&a, wr);
	success(&b);
}

static void take_cq_event(void)
{
	struct ibv_cq *cq;
	void *context;
	OK(ibv_get_cq_event(b.channel, &cq, &context));
	CHECK(cq == b.cq && context == &b);
}

static void solicited_only(void)
{
	CONNECT(.events = true);
	OK(ibv_req_notify_cq(b.cq, 1));
	send_with(0);
	CHECK(!readable(b.channel->fd));
	send_with(IBV_SEND_SOLICITED);
	take_cq_event();

	send_with(IBV_SEND_SOLICITED); /* The CQ is not armed any more. */
	CHECK(!readable(b.channel->fd));

	OK(ibv_req_notify_cq(b.cq, 1)); /* An error counts as solicited. */
	receive(&b, 1, 8);
	enter_error(&b);
	take_cq_event();
}

/* The library waits until as many events are acknowledged as the kernel says
 * were read. Those that nobody has read, and so nobody can acknowledge, must not count. */
static void destroy_with_unread_events(void)
{
	CONNECT(.events = true, .srq_size = 8);
	for (int i = 0; i < 3; i++) {
		OK(ibv_req_notify_cq(b.cq, 0));
		send_with(0);
	}
	take_cq_event();
	ibv_ack_cq_events(b.cq, 1);
	enter_error(&b);
	while (!readable(b.channel->fd) || !readable(b.context->async_fd))
		usleep(100);

	OK(ibv_destroy_qp(b.qp));
	OK(ibv_destroy_cq(b.cq));
	CHECK(!readable(b.channel->fd));
	CHECK(!readable(b.context->async_fd));
	OK(ibv_destroy_comp_channel(b.channel));
}

static struct ibv_qp_ex *start_batch(uint64_t id)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(a.qp);
	ibv_wr_start(qp);
	qp->wr_id = id;
	qp->wr_flags = IBV_SEND_SIGNALED;
	return qp;
}

static void wr_inline(void)
{
	CONNECT(.send_ops = IBV_QP_EX_WITH_SEND_WITH_IMM);
	char unregistered[] = "copied when it is posted";
	struct ibv_qp_ex *qp = start_batch(7);
	ibv_wr_send_imm(qp, htobe32(0xabcdef01));
	ibv_wr_set_inline_data(qp, unregistered, sizeof(unregistered));
	OK(ibv_wr_complete(qp));
	memset(unregistered, 0, sizeof(unregistered));

	receive(&b, 1, 100); /* so late that the message is sent again */
	EQUAL(success(&a).wr_id, 7);
	struct ibv_wc wc = success(&b);
	EQUAL(wc.byte_len, sizeof(unregistered));
	EQUAL(be32toh(wc.imm_data), 0xabcdef01);
	OK(strcmp((char *)b.buffer, "copied when it is posted"));
}

static void wr_sge_lists(void)
{
	CONNECT(.send_ops = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ);
	fill(a.buffer, 20000, 1);
	struct ibv_sge gather[] = {piece(&a, 10000, 3), piece(&a, 0, 5000), piece(&a, 15000, 997)};
	struct ibv_sge scatter[] = {piece(&a, 40000, 5003), piece(&a, 30000, 997)};
	struct ibv_qp_ex *qp = start_batch(1);
	ibv_wr_rdma_write(qp, a.peer.rkey, a.peer.va);
	ibv_wr_set_sge_list(qp, COUNT(gather), gather);
	qp->wr_id = 2;
	ibv_wr_rdma_read(qp, a.peer.rkey, a.peer.va);
	ibv_wr_set_sge_list(qp, COUNT(scatter), scatter);
	OK(ibv_wr_complete(qp));
	EQUAL(success(&a).opcode, IBV_WC_RDMA_WRITE);
	EQUAL(success(&a).byte_len, 6000);

	OK(memcmp(b.buffer, a.buffer + 10000, 3));
	OK(memcmp(b.buffer + 3, a.buffer, 5000));
	OK(memcmp(b.buffer + 5003, a.buffer + 15000, 997));
	EQUAL(b.buffer[6000], 0);
	OK(memcmp(a.buffer + 40000, b.buffer, 5003));
	OK(memcmp(a.buffer + 30000, b.buffer + 5003, 997));
}

CASES({"send-queue-full", send_queue_full}, {"drain-with-marker", drain_with_marker},
      {"srq-limit", srq_limit}, {"srq-resize", srq_resize}, {"srq-last-wqe", srq_last_wqe},
      {"cq-overrun", cq_overrun}, {"cq-resize", cq_resize}, {"solicited-only", solicited_only},
      {"destroy-with-unread-events", destroy_with_unread_events},
      {"wr-inline", wr_inline}, {"wr-sge-lists", wr_sge_lists})
