/* Set-up and checks for the C test programs. Most hold both ends of a
 * connection, a and b, on the two adapters of their host. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <inttypes.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FAIL(format, ...) \
	(fprintf(stderr, "%s:%d: " format " (errno: %m)\n", __FILE__, __LINE__, __VA_ARGS__), exit(1))
#define CHECK(condition) ((condition) ? (void)0 : FAIL("not true: %s", #condition))
#define EQUAL(got, want) \
	do { \
		long long got_ = (got), want_ = (want); \
		if (got_ != want_) \
			FAIL("%s is %lld (%#llx), want %lld (%#llx)", #got, got_, got_, want_, want_); \
	} while (0)
#define OK(call) EQUAL(call, 0)
#define REFUSED(call, error) \
	do { \
		errno = 0; \
		CHECK(!(call)); \
		EQUAL(errno, error); \
	} while (0)
#define SKIP(why) (fputs(why "\n", stderr), exit(77))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define BUFFER_SIZE (1 << 20)
#define QKEY 0x11223344
#define GRH_SIZE 40
#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)
#define ALL_ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND | REMOTE_ACCESS)

/* Zero gives the usual value of each. */
struct options {
	enum ibv_qp_type type;
	enum ibv_mtu mtu;
	int depth, cq_size, srq_size;
	int denied;        /* remote access that the QP does not allow */
	uint64_t send_ops; /* for ibv_wr_* */
	uint64_t iova;
	uint32_t psn;
	bool grh, events;
	bool impatient; /* gives up on a silent or unready peer at once */
};

/* What one end must know of the other. */
struct address {
	uint32_t lid, qpn, rkey;
	uint64_t va;
	union ibv_gid gid;
};

struct end {
	struct options options;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_srq *srq;
	struct ibv_qp *qp;
	struct ibv_qp_cap cap;
	struct ibv_ah *ah;
	struct ibv_mr *mr;
	uint8_t *buffer;
	struct address self, peer;
};

static struct end a __attribute__((unused)), b __attribute__((unused));

static inline void *map(size_t size, int protection)
{
	void *memory = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(memory != MAP_FAILED);
	return memory;
}

/* No two pages, and no two seeds, get the same bytes. */
static inline void fill(uint8_t *to, size_t size, unsigned seed)
{
	for (size_t i = 0; i < size; i++)
		to[i] = seed + i + i / 251;
}

static inline struct ibv_context *open_device(int index)
{
	char name[16];
	snprintf(name, sizeof(name), "ibfab%d", index);
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;
	CHECK(devices);
	for (int i = 0; devices[i]; i++)
		if (!strcmp(ibv_get_device_name(devices[i]), name))
			context = ibv_open_device(devices[i]);
	CHECK(context);
	ibv_free_device_list(devices);
	return context;
}

/* Gives an end a new CQ, and a new QP in INIT. */
static inline void create_queues(struct end *e)
{
	const struct options *o = &e->options;
	int depth = o->depth ?: 16;
	CHECK(e->cq = ibv_create_cq(e->context, o->cq_size ?: 256, e, e->channel, 0));
	struct ibv_qp_init_attr_ex init = {
		.qp_type = o->type ?: IBV_QPT_RC, .send_cq = e->cq, .recv_cq = e->cq, .srq = e->srq,
		.cap = {.max_send_wr = depth, .max_recv_wr = depth, .max_send_sge = 4, .max_recv_sge = 4, .max_inline_data = 64},
		.comp_mask = IBV_QP_INIT_ATTR_PD | (o->send_ops ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
		.pd = e->pd, .send_ops_flags = o->send_ops,
	};
	CHECK(e->qp = ibv_create_qp_ex(e->context, &init));
	e->cap = init.cap;
	e->self.qpn = e->qp->qp_num;

	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT, .port_num = 1, .qkey = QKEY, .qp_access_flags = REMOTE_ACCESS & ~o->denied};
	int mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT;
	OK(ibv_modify_qp(e->qp, &attr, mask | (o->type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS)));
}

static inline void open_end(struct end *e, int device, struct options o)
{
	*e = (struct end){.options = o, .context = open_device(device), .buffer = map(BUFFER_SIZE, PROT_READ | PROT_WRITE)};
	CHECK(e->pd = ibv_alloc_pd(e->context));
	e->self.va = o.iova ?: (uintptr_t)e->buffer;
	CHECK(e->mr = ibv_reg_mr_iova(e->pd, e->buffer, BUFFER_SIZE, e->self.va, ALL_ACCESS));
	if (o.events)
		CHECK(e->channel = ibv_create_comp_channel(e->context));
	if (o.srq_size)
		CHECK(e->srq = ibv_create_srq(e->pd, &(struct ibv_srq_init_attr){.attr = {.max_wr = o.srq_size, .max_sge = 1}}));
	create_queues(e);

	struct ibv_port_attr port;
	OK(ibv_query_port(e->context, 1, &port));
	OK(ibv_query_gid(e->context, 1, 0, &e->self.gid));
	e->self.lid = port.lid;
	e->self.rkey = e->mr->rkey;
}

/* Brings an end's QP to RTS. Both ends begin at the same PSN. */
static inline void connect_end(struct end *e, struct address peer)
{
	const struct options *o = &e->options;
	struct ibv_qp_attr attr = {
		.ah_attr = {.dlid = peer.lid, .port_num = 1, .is_global = o->grh, .grh = {.dgid = peer.gid, .hop_limit = 9}},
		.dest_qp_num = peer.qpn, .path_mtu = o->mtu ?: IBV_MTU_1024, .rq_psn = o->psn, .sq_psn = o->psn,
		.max_rd_atomic = 4, .max_dest_rd_atomic = 4, .min_rnr_timer = 12,
		.timeout = o->impatient ? 10 : 14, .retry_cnt = o->impatient ? 1 : 7, .rnr_retry = o->impatient ? 0 : 7,
	};
	int to_rtr = IBV_QP_STATE, to_rts = IBV_QP_STATE | IBV_QP_SQ_PSN;
	if (e->qp->qp_type == IBV_QPT_UD)
		CHECK(e->ah = ibv_create_ah(e->pd, &attr.ah_attr));
	else
		to_rtr |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	if (e->qp->qp_type == IBV_QPT_RC) {
		to_rtr |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
		to_rts |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
	}
	attr.qp_state = IBV_QPS_RTR;
	OK(ibv_modify_qp(e->qp, &attr, to_rtr));
	attr.qp_state = IBV_QPS_RTS;
	OK(ibv_modify_qp(e->qp, &attr, to_rts));
	e->peer = peer;
}

static inline void connect_with(struct options of_a, struct options of_b)
{
	open_end(&a, 0, of_a);
	open_end(&b, 1, of_b);
	connect_end(&a, b.self);
	connect_end(&b, a.self);
}

#define OPTIONS(...) ((struct options){__VA_ARGS__})
#define CONNECT(...) connect_with(OPTIONS(__VA_ARGS__), OPTIONS(__VA_ARGS__))

static inline struct ibv_sge piece(const struct end *e, size_t offset, uint32_t length)
{
	return (struct ibv_sge){e->self.va + offset, length, e->mr->lkey};
}

/* Returns a signalled request between the starts of the two buffers. It is good until the next call. */
static inline struct ibv_send_wr *request(const struct end *e, enum ibv_wr_opcode opcode, uint32_t length)
{
	static struct ibv_sge sge;
	static struct ibv_send_wr wr;
	sge = piece(e, 0, length);
	wr = (struct ibv_send_wr){.opcode = opcode, .send_flags = IBV_SEND_SIGNALED, .sg_list = &sge, .num_sge = 1};
	if (e->ah) {
		wr.wr.ud.ah = e->ah;
		wr.wr.ud.remote_qpn = e->peer.qpn;
		wr.wr.ud.remote_qkey = QKEY;
	} else if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr.wr.atomic.remote_addr = e->peer.va;
		wr.wr.atomic.rkey = e->peer.rkey;
	} else {
		wr.wr.rdma.remote_addr = e->peer.va;
		wr.wr.rdma.rkey = e->peer.rkey;
	}
	return &wr;
}

static inline int post(const struct end *e, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;
	return ibv_post_send(e->qp, wr, &bad);
}

static inline void receive(const struct end *e, uint64_t id, uint32_t length)
{
	struct ibv_sge sge = piece(e, 0, length);
	struct ibv_recv_wr wr = {.wr_id = id, .sg_list = &sge, .num_sge = 1}, *bad;
	OK(e->srq ? ibv_post_srq_recv(e->srq, &wr, &bad) : ibv_post_recv(e->qp, &wr, &bad));
}

/* Waits for a completion. It sleeps, to leave the processor to the fabric. */
static inline struct ibv_wc completion(const struct end *e)
{
	struct ibv_wc wc;
	int n;
	while ((n = ibv_poll_cq(e->cq, 1, &wc)) == 0)
		usleep(100);
	EQUAL(n, 1);
	return wc;
}

static inline struct ibv_wc success(const struct end *e)
{
	struct ibv_wc wc = completion(e);
	EQUAL(wc.status, IBV_WC_SUCCESS);
	return wc;
}

static inline struct ibv_wc perform(const struct end *e, struct ibv_send_wr *wr)
{
	OK(post(e, wr));
	return success(e);
}

#define FAILS(e, wr, want_status, want_vendor_error) \
	do { \
		OK(post(e, wr)); \
		struct ibv_wc wc_ = completion(e); \
		EQUAL(wc_.status, want_status); \
		EQUAL(wc_.vendor_err, want_vendor_error); \
	} while (0)

/* Sends several packets of fresh data from a to b, and checks them. */
static inline void check_traffic(void)
{
	static unsigned seed;
	const int length = 10000;
	fill(a.buffer, length, ++seed);
	receive(&b, seed, length);
	perform(&a, request(&a, IBV_WR_SEND, length));
	EQUAL(success(&b).byte_len, length);
	OK(memcmp(a.buffer, b.buffer, length));
}

static inline struct ibv_async_event next_event(const struct end *e)
{
	struct ibv_async_event event;
	OK(ibv_get_async_event(e->context, &event));
	ibv_ack_async_event(&event);
	return event;
}

static inline bool readable(int fd)
{
	return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) > 0;
}

static inline enum ibv_qp_state state(const struct end *e)
{
	struct ibv_qp_attr attr;
	struct ibv_qp_init_attr init;
	OK(ibv_query_qp(e->qp, &attr, IBV_QP_STATE, &init));
	return attr.qp_state;
}

static inline void enter_error(const struct end *e)
{
	OK(ibv_modify_qp(e->qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE));
}

struct test_case {
	const char *name;
	void (*run)(void);
};

static inline void pass(void)
{
	puts("passed");
	exit(0);
}

/* Runs the case that the argument names. Without one, lists them. */
static inline int run_case(const struct test_case *cases, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++) {
		if (!name) {
			puts(cases[i].name);
		} else if (!strcmp(name, cases[i].name)) {
			cases[i].run();
			pass();
		}
	}
	return name ? 2 : 0;
}

#define CASES(...) \
	int main(int argc, char **argv) \
	{ \
		static const struct test_case cases[] = {__VA_ARGS__}; \
		return run_case(cases, COUNT(cases), argv[1]); \
	}
