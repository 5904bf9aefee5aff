/* Every operation, one at a time, with known addresses and values. The numbers
 * that the fabric chooses are printed. The path MTU is 1024. */
#include "fixture.h"

#include <arpa/inet.h>

#define SHORT 61  /* one packet, with three bytes of padding */
#define LONG 2500 /* three packets */
#define IMMEDIATE 0xcafef00d

static void introduce(const char *name, const struct end *e)
{
	char gid[INET6_ADDRSTRLEN];
	printf("%s.lid %u\n%s.qpn %u\n%s.rkey %u\n", name, e->self.lid, name, e->self.qpn, name, e->self.rkey);
	printf("%s.gid %s\n", name, inet_ntop(AF_INET6, &e->self.gid, gid, sizeof(gid)));
}

static void begin(struct options o)
{
	struct options of_b = o;
	of_b.psn = o.psn = o.psn ?: 0x100;
	o.iova = 0xa0000000;
	of_b.iova = 0xb00000000000;
	connect_with(o, of_b);
	introduce("a", &a);
	introduce("b", &b);
	fill(a.buffer, LONG, 0xa0);
}

/* Moves a's data to b, and checks that it has arrived. */
static void deliver(enum ibv_wr_opcode opcode, uint32_t length, unsigned flags)
{
	bool immediate = opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
	size_t offset = a.ah ? GRH_SIZE : 0;
	memset(b.buffer, 0, offset + length);
	if (opcode != IBV_WR_RDMA_WRITE)
		receive(&b, 1, offset + length);
	struct ibv_send_wr *wr = request(&a, opcode, length);
	wr->imm_data = htobe32(IMMEDIATE);
	wr->send_flags |= flags;
	perform(&a, wr);
	if (opcode != IBV_WR_RDMA_WRITE) {
		struct ibv_wc wc = success(&b);
		EQUAL(wc.byte_len, offset + length);
		EQUAL(!!(wc.wc_flags & IBV_WC_WITH_IMM), immediate);
		CHECK(!immediate || be32toh(wc.imm_data) == IMMEDIATE);
	}
	while (memcmp(a.buffer, b.buffer + offset, length)) /* An unreliable write completes before it arrives. */
		usleep(100);
}

static void deliver_each(enum ibv_wr_opcode plain, enum ibv_wr_opcode with_immediate)
{
	deliver(plain, SHORT, 0);
	deliver(plain, LONG, 0);
	deliver(with_immediate, SHORT, IBV_SEND_SOLICITED);
	deliver(with_immediate, LONG, 0);
}

static void send_with_invalidate(const char *name, uint32_t length)
{
	struct ibv_mw *window = ibv_alloc_mw(b.pd, IBV_MW_TYPE_2);
	CHECK(window);
	uint32_t rkey = ibv_inc_rkey(window->rkey);
	printf("%s.rkey %u\n", name, rkey);
	struct ibv_send_wr bind = {
		.opcode = IBV_WR_BIND_MW, .send_flags = IBV_SEND_SIGNALED,
		.bind_mw = {window, rkey, {b.mr, b.self.va, 4096, IBV_ACCESS_REMOTE_WRITE}},
	};
	perform(&b, &bind);

	receive(&b, 1, length);
	struct ibv_send_wr *wr = request(&a, IBV_WR_SEND_WITH_INV, length);
	wr->invalidate_rkey = rkey;
	perform(&a, wr);
	struct ibv_wc wc = success(&b);
	CHECK(wc.wc_flags & IBV_WC_WITH_INV);
	EQUAL(wc.invalidated_rkey, rkey);
}

static void rc_send(void)
{
	begin(OPTIONS());
	deliver_each(IBV_WR_SEND, IBV_WR_SEND_WITH_IMM);
	send_with_invalidate("window1", SHORT);
	send_with_invalidate("window2", LONG);
}

static void atomic(enum ibv_wr_opcode opcode, uint64_t compare_add, uint64_t swap, uint64_t after)
{
	uint64_t *result = (uint64_t *)a.buffer, *target = (uint64_t *)b.buffer, before = *target;
	struct ibv_send_wr *wr = request(&a, opcode, 8);
	wr->wr.atomic.compare_add = compare_add;
	wr->wr.atomic.swap = swap;
	perform(&a, wr);
	EQUAL(*result, before);
	EQUAL(*target, after);
}

static void rc_rdma(void)
{
	begin(OPTIONS());
	deliver_each(IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM);
	fill(b.buffer, LONG, 0xb0);
	perform(&a, request(&a, IBV_WR_RDMA_READ, SHORT));
	perform(&a, request(&a, IBV_WR_RDMA_READ, LONG));
	OK(memcmp(a.buffer, b.buffer, LONG));

	*(uint64_t *)b.buffer = 0x1111222233334444;
	atomic(IBV_WR_ATOMIC_CMP_AND_SWP, 0x1111222233334444, 0x5555666677778888, 0x5555666677778888);
	atomic(IBV_WR_ATOMIC_FETCH_AND_ADD, 0x101, 0, 0x5555666677778989);
}

static void atomic_write(void)
{
#ifdef HAVE_ATOMIC_WRITE
	begin(OPTIONS(.send_ops = IBV_QP_EX_WITH_ATOMIC_WRITE));
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(a.qp);
	ibv_wr_start(qp);
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_atomic_write(qp, a.peer.rkey, a.peer.va, a.buffer);
	OK(ibv_wr_complete(qp));
	EQUAL(success(&a).opcode, IBV_WC_ATOMIC_WRITE);
	OK(memcmp(a.buffer, b.buffer, 8));
#endif
}

static void uc(void)
{
	begin(OPTIONS(.type = IBV_QPT_UC));
	deliver_each(IBV_WR_SEND, IBV_WR_SEND_WITH_IMM);
	deliver_each(IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM);
}

static void ud(void)
{
	begin(OPTIONS(.type = IBV_QPT_UD));
	deliver(IBV_WR_SEND, SHORT, 0);
	deliver(IBV_WR_SEND_WITH_IMM, SHORT, 0);

	begin(OPTIONS(.type = IBV_QPT_UD, .grh = true));
	deliver(IBV_WR_SEND, SHORT, 0);
	struct ibv_grh *grh = (struct ibv_grh *)b.buffer;
	OK(memcmp(&grh->sgid, &a.self.gid, 16));
	OK(memcmp(&grh->dgid, &b.self.gid, 16));
}

static void grh_and_psn_wrap(void)
{
	begin(OPTIONS(.grh = true, .psn = 0xfffffe));
	deliver(IBV_WR_RDMA_WRITE, LONG, 0);
}

static void naks(void)
{
	begin(OPTIONS(.impatient = true));
	FAILS(&a, request(&a, IBV_WR_SEND, SHORT), IBV_WC_RNR_RETRY_EXC_ERR, 0x87);

	begin(OPTIONS());
	a.peer.va += BUFFER_SIZE;
	FAILS(&a, request(&a, IBV_WR_RDMA_WRITE, SHORT), IBV_WC_REM_ACCESS_ERR, 0x88);

	begin(OPTIONS(.denied = IBV_ACCESS_REMOTE_WRITE));
	FAILS(&a, request(&a, IBV_WR_RDMA_WRITE, SHORT), IBV_WC_REM_INV_REQ_ERR, 0x8a);
}

CASES({"rc-send", rc_send}, {"rc-rdma", rc_rdma}, {"atomic-write", atomic_write}, {"uc", uc}, {"ud", ud},
      {"grh-and-psn-wrap", grh_and_psn_wrap}, {"naks", naks})
