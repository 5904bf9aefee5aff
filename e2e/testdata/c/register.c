/* Has the subnet administration store what no stock tool leaves there: a member, a service and a subscription. */
#include "fixture.h"

#include <endian.h>
#include <rdma/ib_user_mad.h>
#include <sys/ioctl.h>

enum { SUBNET_ADMIN = 3, SET = 2, INFORM_INFO = 3, SERVICE_RECORD = 0x31, MEMBER_RECORD = 0x38, DATA = 56 };

static void set(int fd, int lid, uint8_t attribute, uint64_t mask, const uint8_t record[static 200])
{
	struct {
		struct ib_user_mad_hdr hdr;
		uint8_t mad[256];
	} p = {
		.hdr = {.lid = htobe16(lid), .qpn = htobe32(1), .qkey = htobe32(0x80010000), .timeout_ms = 60000},
		.mad = {1, SUBNET_ADMIN, 2, SET, [15] = attribute, [17] = attribute},
	};
	mask = htobe64(mask);
	memcpy(p.mad + DATA - sizeof mask, &mask, sizeof mask);
	memcpy(p.mad + DATA, record, sizeof p.mad - DATA);
	EQUAL(write(fd, &p, sizeof p), sizeof p);
	EQUAL(read(fd, &p, sizeof p), sizeof p);
	OK(p.hdr.status);
	OK(p.mad[4] << 8 | p.mad[5]);
}

int main(void)
{
	struct ibv_context *context = ibv_open_device(ibv_get_device_list(NULL)[0]);
	struct ibv_port_attr port;
	union ibv_gid gid;
	OK(ibv_query_port(context, 1, &port));
	OK(ibv_query_gid(context, 1, 0, &gid));
	int fd = open("/dev/infiniband/umad0", O_RDWR);
	struct ib_user_mad_reg_req2 agent = {.qpn = 1, .mgmt_class = SUBNET_ADMIN, .mgmt_class_version = 2};
	OK(ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &agent));

	/* A full member of IPoIB's broadcast group. */
	uint8_t member[200] = {0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, [12] = 0xff, 0xff, 0xff, 0xff, [48] = 1};
	memcpy(member + 16, &gid, sizeof gid);
	set(fd, port.sm_lid, MEMBER_RECORD, 0x10003, member);

	/* Service 0x42, named "echo". */
	uint8_t service[200] = {[7] = 0x42, [48] = 'e', 'c', 'h', 'o'};
	memcpy(service + 8, &gid, sizeof gid);
	set(fd, port.sm_lid, SERVICE_RECORD, 0x43, service);

	/* Trap 65, of any port, type and producer. */
	uint8_t inform[200] = {[16] = 0xff, 0xff, [22] = 1, 1, 0xff, 0xff, 0, 65, [33] = 0xff, 0xff, 0xff};
	set(fd, port.sm_lid, INFORM_INFO, 0, inform);
}
