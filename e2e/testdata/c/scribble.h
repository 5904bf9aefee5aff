/* A program gone wrong: random bytes in its rings, and in its commands. */
#pragma once

#include "fixture.h"

#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

/* Writes to one in so many bytes of every mapping of the device. */
static void scribble_on_rings(const struct end *e, int one_in)
{
	struct stat device;
	OK(fstat(e->context->cmd_fd, &device));
	FILE *maps = fopen("/proc/self/maps", "r");
	CHECK(maps);
	int rings = 0;
	for (char line[512], mode[5]; fgets(line, sizeof(line), maps);) {
		unsigned long from, to, inode;
		if (sscanf(line, "%lx-%lx %4s %*x %*s %lu", &from, &to, mode, &inode) != 4 || mode[3] != 's' || inode != device.st_ino)
			continue;
		rings++;
		for (unsigned long i = 0; i < (to - from) / one_in; i++)
			((volatile uint8_t *)from)[random() % (to - from)] = random();
	}
	fclose(maps);
	CHECK(rings > 0);
}

/* Rings the doorbell behind the library's back, since that would trust the rings. */
static void ring_doorbell(const struct end *e)
{
	struct ib_uverbs_post_send_resp response;
	struct {
		struct ib_uverbs_cmd_hdr header;
		uint64_t response;
		uint32_t qp_handle, wr_count, sge_count, wqe_size;
	} doorbell = {{IB_USER_VERBS_CMD_POST_SEND, sizeof(doorbell) / 4, sizeof(response) / 4}, (uintptr_t)&response, e->qp->handle};
	EQUAL(write(e->context->cmd_fd, &doorbell, sizeof(doorbell)), sizeof(doorbell));
}

/* A QP survives little of this, so each round has a new one, connected to
 * itself. It has done real work, so that its rings hold something to spoil. */
static void spoil_new_qp(struct end e, int one_in)
{
	e.options.impatient = true;
	create_queues(&e);
	connect_end(&e, e.self);
	for (unsigned i = 0; i < e.cap.max_send_wr; i++) {
		receive(&e, i, 3000);
		if (i % 2)
			OK(post(&e, request(&e, i % 3 ? IBV_WR_SEND : IBV_WR_RDMA_READ, 3000)));
	}
	for (int i = 0; i < 4; i++) {
		scribble_on_rings(&e, one_in);
		ring_doorbell(&e);
	}
	ibv_resize_cq(e.cq, 1000);
	enter_error(&e);
	OK(ibv_destroy_qp(e.qp));
	OK(ibv_destroy_cq(e.cq));
}

/* Most random words are refused at once. Small ones, and the handles of this
 * program and of its neighbours, get further. */
static uint32_t plausible_word(const struct end *e)
{
	switch (random() % 8) {
	case 0:
		return random() ^ random() << 16;
	case 1:
		return -(random() % 3);
	case 2:
	case 3:
		return e->qp->handle - 20 + random() % 40;
	case 4:
		return random() % 8;
	default:
		return 0;
	}
}

static void write_garbage(const struct end *e)
{
	static uint8_t response[4096];
	union {
		struct {
			struct ib_uverbs_cmd_hdr header;
			uint64_t response;
		};
		struct ib_uverbs_ioctl_hdr ioctl;
		uint32_t words[64];
	} command;
	for (size_t i = 0; i < COUNT(command.words); i++)
		command.words[i] = plausible_word(e);
	size_t words = random() % 2 ? 3 + random() % 2 : random() % COUNT(command.words);

	int kind = random() % 8;
	if (kind == 0) {
		command.ioctl.num_attrs = random() % 8;
		command.ioctl.length = sizeof(command.ioctl) + command.ioctl.num_attrs * sizeof(struct ib_uverbs_attr);
		ioctl(e->context->cmd_fd, RDMA_VERBS_IOCTL, &command);
		return;
	}
	if (kind > 1)
		command.header = (struct ib_uverbs_cmd_hdr){random() % 48, words, random() % 256};
	if (kind > 3)
		command.response = (uintptr_t)response;
	ssize_t written = write(e->context->cmd_fd, &command, words * 4);
	CHECK(written < 0 || (size_t)written == words * 4);
}

static void scribble(const struct end *e, unsigned seed)
{
	srandom(seed);
	for (int round = 0; round < 40; round++)
		spoil_new_qp(*e, 1 << round % 10);
	ring_doorbell(e);
	for (int i = 0; i < 3000; i++)
		write_garbage(e);
}
