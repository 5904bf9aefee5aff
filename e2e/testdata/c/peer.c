/* One end of a connection, which does as its standard input says:
 *
 *   connect ADDRESS  to the peer that printed it
 *   stream           write to the peer and read back, until more input comes or work fails
 *   unmap            its registered memory
 *   scribble SEED    on its rings, then write garbage commands, then exit
 *
 * Any other line only ends a stream. */
#include "fixture.h"
#include "scribble.h"

#define HALF (BUFFER_SIZE / 2)

static bool transfer(enum ibv_wr_opcode opcode, size_t local_offset)
{
	struct ibv_send_wr *wr = request(&a, opcode, HALF);
	wr->sg_list->addr += local_offset;
	OK(post(&a, wr));
	struct ibv_wc wc = completion(&a);
	if (wc.status != IBV_WC_SUCCESS)
		printf("failed with status %d, vendor error %#x\n", wc.status, wc.vendor_err);
	return wc.status == IBV_WC_SUCCESS;
}

/* The last round begins after the input has come, so it shows that the connection has survived. */
static void stream(void)
{
	unsigned round = 0;
	for (bool last = false; !last;) {
		last = readable(STDIN_FILENO);
		fill(a.buffer, HALF, ++round);
		if (!transfer(IBV_WR_RDMA_WRITE, 0) || !transfer(IBV_WR_RDMA_READ, HALF))
			return;
		OK(memcmp(a.buffer, a.buffer + HALF, HALF));
		if (round == 1)
			puts("streaming");
	}
	printf("verified %u rounds\n", round);
}

int main(void)
{
	setvbuf(stdin, NULL, _IONBF, 0); /* or poll would miss a line */
	setvbuf(stdout, NULL, _IOLBF, 0);
	open_end(&a, 0, OPTIONS());
	printf("pid %d\naddress %u %u %u %" PRIu64 "\n", getpid(), a.self.lid, a.self.qpn, a.self.rkey, a.self.va);

	for (char line[100]; fgets(line, sizeof(line), stdin);) {
		struct address peer = {0};
		unsigned seed;
		if (sscanf(line, "connect %u %u %u %" SCNu64, &peer.lid, &peer.qpn, &peer.rkey, &peer.va) == 4) {
			connect_end(&a, peer);
			puts("connected");
		} else if (!strcmp(line, "stream\n")) {
			stream();
		} else if (!strcmp(line, "unmap\n")) {
			OK(munmap(a.buffer, BUFFER_SIZE));
		} else if (sscanf(line, "scribble %u", &seed) == 1) {
			scribble(&a, seed);
			puts("scribbled");
			_exit(0);
		}
	}
	return 0;
}
