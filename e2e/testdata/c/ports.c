/* What a program sees when links come and go, and multicast. It runs on
 * two-ports.yaml, where a's first port is cabled to leaf0:1. */
#include "fixture.h"

#include <endian.h>
#include <rdma/ib_user_mad.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

static void change_link(const char *how)
{
	char command[64];
	snprintf(command, sizeof(command), "ibfab link %s >/dev/null", how);
	OK(system(command));
}

static struct ibv_port_attr port_of(const struct end *e, int port)
{
	struct ibv_port_attr attr;
	OK(ibv_query_port(e->context, port, &attr));
	return attr;
}

static void port_event(const struct end *e, enum ibv_event_type type, int port)
{
	struct ibv_async_event event = next_event(e);
	EQUAL(event.event_type, type);
	EQUAL(event.element.port_num, port);
}

static void flap(void)
{
	struct end again = {.context = open_device(0)};
	CONNECT();
	struct ibv_device_attr device;
	OK(ibv_query_device(a.context, &device));
	CHECK(device.device_cap_flags & IBV_DEVICE_PORT_ACTIVE_EVENT);

	change_link("down leaf1:1");
	EQUAL(port_of(&a, 2).state, IBV_PORT_DOWN);
	EQUAL(port_of(&a, 2).phys_state, 2); /* polling */
	change_link("up leaf1:1");
	EQUAL(port_of(&a, 2).state, IBV_PORT_ACTIVE);
	const struct end *ends[] = {&a, &again};
	for (size_t i = 0; i < COUNT(ends); i++) {
		port_event(ends[i], IBV_EVENT_PORT_ERR, 2);
		port_event(ends[i], IBV_EVENT_CLIENT_REREGISTER, 2);
		port_event(ends[i], IBV_EVENT_PORT_ACTIVE, 2);
		CHECK(!readable(ends[i]->context->async_fd));
	}
	CHECK(!readable(b.context->async_fd));
	check_traffic();
}

static void degrade(void)
{
	CONNECT();
	change_link("degrade leaf0:1 --width 1x --speed edr");
	struct ibv_port_attr port = port_of(&a, 1);
	EQUAL(port.state, IBV_PORT_ACTIVE);
	EQUAL(port.active_width, 1);
	EQUAL(port.active_speed, 32);
	check_traffic();
}

static struct ibv_qp_attr attributes(const struct end *e)
{
	struct ibv_qp_attr attr;
	struct ibv_qp_init_attr init;
	OK(ibv_query_qp(e->qp, &attr, IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE, &init));
	return attr;
}

static void rearm(const struct end *e, int port, const struct end *peer, int peer_port)
{
	struct ibv_qp_attr attr = {
		.path_mig_state = IBV_MIG_REARM, .alt_port_num = 3 - port, .alt_timeout = 15,
		.alt_ah_attr = {.dlid = port_of(peer, peer_port).lid, .port_num = port, .sl = 2},
	};
	EQUAL(ibv_modify_qp(e->qp, &attr, IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE), EINVAL);
	attr.alt_port_num = port;
	OK(ibv_modify_qp(e->qp, &attr, IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE));

	struct ibv_qp_attr got = attributes(e);
	EQUAL(got.path_mig_state, IBV_MIG_REARM);
	EQUAL(got.alt_port_num, port);
	EQUAL(got.alt_timeout, 15);
	EQUAL(got.alt_ah_attr.dlid, attr.alt_ah_attr.dlid);
	EQUAL(got.alt_ah_attr.sl, 2);
}

static void arm_both(int port)
{
	rearm(&a, port, &b, port);
	rearm(&b, port, &a, port);
	check_traffic();
	EQUAL(attributes(&a).path_mig_state, IBV_MIG_ARMED);
	EQUAL(attributes(&b).path_mig_state, IBV_MIG_ARMED);
}

static void qp_event(const struct end *e, enum ibv_event_type type)
{
	struct ibv_async_event event = next_event(e);
	EQUAL(event.event_type, type);
	CHECK(event.element.qp == e->qp);
}

static void migrate(const struct end *e)
{
	OK(ibv_modify_qp(e->qp, &(struct ibv_qp_attr){.path_mig_state = IBV_MIG_MIGRATED}, IBV_QP_PATH_MIG_STATE));
}

static void migration(void)
{
	CONNECT(.impatient = true);
	struct ibv_device_attr device;
	OK(ibv_query_device(a.context, &device));
	CHECK(device.device_cap_flags & IBV_DEVICE_AUTO_PATH_MIG);
	arm_both(2);

	change_link("down leaf0:1");
	port_event(&a, IBV_EVENT_PORT_ERR, 1);
	check_traffic();
	qp_event(&a, IBV_EVENT_PATH_MIG);
	qp_event(&b, IBV_EVENT_PATH_MIG);
	EQUAL(attributes(&a).port_num, 2);
	EQUAL(attributes(&b).ah_attr.dlid, port_of(&a, 2).lid);

	/* Back again, on command. */
	change_link("up leaf0:1");
	arm_both(1);
	migrate(&a);
	check_traffic();
	qp_event(&b, IBV_EVENT_PATH_MIG);
	EQUAL(attributes(&b).port_num, 1);
}

static void migration_by_the_wrong_path(void)
{
	CONNECT(.impatient = true);
	rearm(&a, 2, &b, 1);
	rearm(&b, 2, &a, 2);
	check_traffic();
	migrate(&a);
	FAILS(&a, request(&a, IBV_WR_RDMA_WRITE, 8), IBV_WC_RETRY_EXC_ERR, 0x81);
	qp_event(&b, IBV_EVENT_PATH_MIG_ERR);
	EQUAL(attributes(&b).path_mig_state, IBV_MIG_ARMED);
}

static const union ibv_gid group = {.raw = {0xff, 0x12, [15] = 1}};

/* Asks the subnet administration for a full membership, and returns the group's LID. */
static uint16_t join(const struct end *e, const char *umad)
{
	enum { ADMIN = 3, VERSION = 2, SET = 2, MEMBER_RECORD = 0x38, FULL_MEMBER = 1 };
	struct {
		struct ib_user_mad_hdr hdr;
		uint8_t header[48];
		__be64 mask;
		union ibv_gid mgid, port_gid;
		__be32 qkey;
		__be16 mlid, mtu_and_class, pkey;
		uint8_t rate_to_hop_limit[6], join_state, rest[151];
	} p = {
		.hdr = {.lid = htobe16(port_of(e, 1).sm_lid), .qpn = htobe32(1), .qkey = htobe32(0x80010000), .timeout_ms = 5000, .retries = 10},
		.header = {1, ADMIN, VERSION, SET, [17] = MEMBER_RECORD},
		.mask = htobe64(0x130c7), /* both GIDs, both keys, class, level, flow label and join state */
		.mgid = group, .port_gid = e->self.gid, .qkey = htobe32(QKEY), .pkey = 0xffff, .join_state = FULL_MEMBER,
	};
	int fd = open(umad, O_RDWR);
	OK(ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &(struct ib_user_mad_reg_req2){.qpn = 1, .mgmt_class = ADMIN, .mgmt_class_version = VERSION}));
	EQUAL(write(fd, &p, sizeof(p)), sizeof(p));
	EQUAL(read(fd, &p, sizeof(p)), sizeof(p));
	OK(p.hdr.status | p.header[4] | p.header[5]);
	close(fd);
	return be16toh(p.mlid);
}

static void hears(const struct end *e, int length)
{
	struct ibv_wc wc = success(e);
	EQUAL(wc.byte_len, GRH_SIZE + length);
	EQUAL(wc.wc_flags, IBV_WC_GRH);
	EQUAL(wc.src_qp, a.self.qpn);
	EQUAL(wc.slid, a.self.lid);
	const struct ibv_grh *grh = (void *)e->buffer;
	OK(memcmp(&grh->dgid, &group, sizeof(group)));
	OK(memcmp(&grh->sgid, &a.self.gid, sizeof(group)));
	OK(memcmp(e->buffer + GRH_SIZE, a.buffer, length));
}

static void multicast(void)
{
	static struct end beside_a, beside_b;
	struct end *members[] = {&beside_a, &beside_b, &b};
	CONNECT(.type = IBV_QPT_UD);
	open_end(&beside_a, 0, a.options);
	open_end(&beside_b, 1, a.options);
	connect_end(&beside_a, b.self);
	connect_end(&beside_b, a.self);
	uint16_t lid = join(&a, "/dev/infiniband/umad0");
	EQUAL(join(&b, "/dev/infiniband/umad2"), lid);
	for (size_t i = 0; i < COUNT(members); i++) {
		OK(ibv_attach_mcast(members[i]->qp, &group, lid));
		receive(members[i], 1, 2000);
		receive(members[i], 2, 2000);
	}
	CHECK(a.ah = ibv_create_ah(a.pd, &(struct ibv_ah_attr){.dlid = lid, .port_num = 1, .is_global = 1, .grh = {.dgid = group}}));
	a.peer.qpn = 0xffffff;
	fill(a.buffer, 1000, 1);
	perform(&a, request(&a, IBV_WR_SEND, 1000));
	for (size_t i = 0; i < COUNT(members); i++)
		hears(members[i], 1000);

	/* A QP that refuses to be destroyed goes on working. */
	EQUAL(ibv_destroy_qp(b.qp), EBUSY);
	OK(ibv_detach_mcast(beside_b.qp, &group, lid));
	perform(&a, request(&a, IBV_WR_SEND, 10));
	hears(&b, 10);
	EQUAL(ibv_poll_cq(beside_b.cq, 1, &(struct ibv_wc){}), 0);
	OK(ibv_destroy_qp(beside_b.qp));
}

static void multicast_refusals(void)
{
	open_end(&a, 0, OPTIONS(.type = IBV_QPT_UD));
	open_end(&b, 0, OPTIONS());
	EQUAL(ibv_attach_mcast(b.qp, &group, 0xc001), EINVAL);
	EQUAL(ibv_attach_mcast(a.qp, &group, 1), EINVAL);
	EQUAL(ibv_attach_mcast(a.qp, &a.self.gid, 0xc001), EINVAL);
	EQUAL(ibv_detach_mcast(a.qp, &group, 0xc001), EINVAL);

	struct ibv_device_attr device;
	OK(ibv_query_device(a.context, &device));
	EQUAL(device.max_total_mcast_qp_attach, device.max_mcast_grp * device.max_mcast_qp_attach);
	for (int i = 0; i < device.max_mcast_qp_attach; i++) {
		OK(ibv_attach_mcast(a.qp, &group, 0xc001));
		create_queues(&a);
	}
	EQUAL(ibv_attach_mcast(a.qp, &group, 0xc001), ENOMEM);
}

/* A process that ends is detached, though not by the time that its parent hears. */
static void multicast_after_an_exit(void)
{
	int status;
	if (!fork()) {
		multicast_refusals();
		exit(0);
	}
	CHECK(wait(&status) > 0);
	OK(status);
	open_end(&b, 0, OPTIONS(.type = IBV_QPT_UD));
	while (ibv_attach_mcast(b.qp, &group, 0xc001) == ENOMEM)
		usleep(1000);
	OK(ibv_detach_mcast(b.qp, &group, 0xc001));
}

CASES({"flap", flap}, {"degrade", degrade}, {"migration", migration}, {"migration-by-the-wrong-path", migration_by_the_wrong_path},
      {"multicast", multicast}, {"multicast-refusals", multicast_refusals}, {"multicast-after-an-exit", multicast_after_an_exit})
