/* Memory regions, and what may be registered. */
#include "fixture.h"

static void iova(void)
{
	connect_with(OPTIONS(.iova = 0x10000), OPTIONS(.iova = 0xffff000000000000));
	check_traffic();
	fill(a.buffer, 100, 9);
	a.peer.va += 50000;
	perform(&a, request(&a, IBV_WR_RDMA_WRITE, 100));
	OK(memcmp(b.buffer + 50000, a.buffer, 100));

	a.peer.va = (uintptr_t)b.buffer; /* The virtual address means nothing to the adapter. */
	FAILS(&a, request(&a, IBV_WR_RDMA_WRITE, 8), IBV_WC_REM_ACCESS_ERR, 0x88);
}

static void register_unmapped(void)
{
	open_end(&a, 0, OPTIONS());
	size_t page = getpagesize();
	uint8_t *memory = map(3 * page, PROT_READ | PROT_WRITE);
	OK(munmap(memory + page, page));
	REFUSED(ibv_reg_mr(a.pd, memory + page, page, 0), EFAULT);
	REFUSED(ibv_reg_mr(a.pd, memory, 3 * page, IBV_ACCESS_LOCAL_WRITE), EFAULT);
	REFUSED(ibv_reg_mr(a.pd, memory, page + 1, 0), EFAULT);
	REFUSED(ibv_reg_mr(a.pd, NULL, page, 0), EFAULT);
	REFUSED(ibv_reg_mr(a.pd, map(page, PROT_NONE), page, 0), EFAULT);
	CHECK(ibv_reg_mr(a.pd, memory, page, ALL_ACCESS));
}

static void register_read_only(void)
{
	CONNECT();
	fill(a.buffer, 100, 3);
	OK(mprotect(a.buffer, BUFFER_SIZE, PROT_READ));
	REFUSED(ibv_reg_mr(a.pd, a.buffer, 100, IBV_ACCESS_LOCAL_WRITE), EFAULT);
	REFUSED(ibv_reg_mr(a.pd, a.buffer, 100, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	CHECK(a.mr = ibv_reg_mr(a.pd, a.buffer, 100, IBV_ACCESS_REMOTE_READ));
	perform(&a, request(&a, IBV_WR_RDMA_WRITE, 100));
	OK(memcmp(a.buffer, b.buffer, 100));
}

/* Registration pins nothing, so unlike hardware this fails. */
static void source_unmapped(void)
{
	CONNECT();
	OK(munmap(a.buffer, BUFFER_SIZE));
	FAILS(&a, request(&a, IBV_WR_RDMA_WRITE, BUFFER_SIZE), IBV_WC_LOC_PROT_ERR, 0x52);
	EQUAL(state(&b), IBV_QPS_RTS);
}

static void large_transfers(void)
{
	CONNECT(.mtu = IBV_MTU_4096);
	for (unsigned length = BUFFER_SIZE; length > 0; length = length * 2 / 3) {
		fill(a.buffer, length, length);
		memset(b.buffer, 0, BUFFER_SIZE);
		perform(&a, request(&a, IBV_WR_RDMA_WRITE, length));
		OK(memcmp(a.buffer, b.buffer, length));
		CHECK(length == BUFFER_SIZE || b.buffer[length] == 0);

		fill(b.buffer, length, length + 1);
		perform(&a, request(&a, IBV_WR_RDMA_READ, length));
		OK(memcmp(a.buffer, b.buffer, length));
	}
}

CASES({"iova", iova}, {"register-unmapped", register_unmapped}, {"register-read-only", register_read_only},
      {"source-unmapped", source_unmapped}, {"large-transfers", large_transfers})
