/* The umad and issm devices as files: waiting, signals, copies and closing. */
#include "fixture.h"

#include <endian.h>
#include <pthread.h>
#include <rdma/ib_user_mad.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#define UMAD "/dev/infiniband/umad0"
#define ISSM "/dev/infiniband/issm0"
#define ERRNO(call, error) (errno = 0, CHECK((call) == -1 && errno == (error)))

enum { LID_ROUTED = 1, GET = 1, TRAP = 5, PORT_INFO = 0x15, OWN_LID = 1, NO_LID = 99, IS_SM = 2 };

struct packet {
	struct ib_user_mad_hdr hdr;
	uint8_t mad[256];
};

static int serve(int fd, uint64_t methods)
{
	struct ib_user_mad_reg_req2 req = {.mgmt_class = LID_ROUTED, .mgmt_class_version = 1, .method_mask = {methods}};
	return ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &req);
}

static int open_umad(int flags)
{
	int fd = open(UMAD, O_RDWR | flags);
	OK(serve(fd, 0));
	return fd;
}

static void ask(int fd, int lid)
{
	struct packet p = {.hdr = {.lid = htobe16(lid), .timeout_ms = 20}, .mad = {1, LID_ROUTED, 1, GET, [17] = PORT_INFO}};
	EQUAL(write(fd, &p, sizeof p), sizeof p);
}

/* Waits for the port's PortInfo, and returns whether it says that a manager runs there. */
static bool answer(int fd)
{
	struct packet p;
	EQUAL(read(fd, &p, sizeof p), sizeof p);
	OK(p.hdr.status);
	EQUAL(p.mad[64 + 17], OWN_LID);
	return p.mad[64 + 23] & IS_SM;
}

/* Waits until a thread is in a system call. */
static void await_call(pid_t thread, int number)
{
	char path[64];
	snprintf(path, sizeof path, "/proc/%d/syscall", thread);
	for (int now = -1; now != number; usleep(1000)) {
		FILE *f = fopen(path, "r");
		CHECK(f);
		if (fscanf(f, "%d", &now) != 1)
			now = -1;
		fclose(f);
	}
}

static void polls(void)
{
	int fd = open_umad(O_NONBLOCK), ep = epoll_create1(0);
	struct epoll_event event = {.events = EPOLLIN | EPOLLET};
	struct packet p;
	OK(epoll_ctl(ep, EPOLL_CTL_ADD, fd, &event));
	for (int i = 0; i < 2; i++) {
		struct pollfd both = {.fd = fd, .events = POLLIN | POLLOUT};
		EQUAL(poll(&both, 1, 0), 1);
		EQUAL(both.revents, POLLOUT);
		ERRNO(read(fd, &p, sizeof p), EAGAIN);
		ask(fd, OWN_LID);
		EQUAL(epoll_wait(ep, &event, 1, -1), 1);
		answer(fd);
	}
}

static void waits_for_a_time_out(void)
{
	int fd = open_umad(O_NONBLOCK);
	struct packet p;
	OK(fcntl(fd, F_SETFL, 0));
	ask(fd, NO_LID);
	EQUAL(read(fd, &p, sizeof p), sizeof p.hdr + 24);
	EQUAL(p.hdr.status, ETIMEDOUT);
}

static atomic_int handled, interrupted;
static int shared;

static void handle(int signal) { handled++; }

/* Signals the main thread as it reads, and then gives it something to read. */
static void *disturb(void *restarts)
{
	while (restarts ? handled < 3 : !interrupted) {
		OK(syscall(SYS_tgkill, getpid(), getpid(), SIGUSR1));
		usleep(50000);
	}
	await_call(getpid(), SYS_read);
	ask(shared, OWN_LID);
	return NULL;
}

static void read_is_interrupted(void)
{
	pthread_t thread;
	struct packet p;
	shared = open_umad(0);
	OK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle}, NULL));
	OK(pthread_create(&thread, NULL, disturb, NULL));
	ERRNO(read(shared, &p, sizeof p), EINTR);
	signal(SIGUSR1, SIG_IGN);
	interrupted = 1;
	answer(shared);
}

static void read_is_restarted(void)
{
	pthread_t thread;
	shared = open_umad(0);
	OK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_RESTART}, NULL));
	OK(pthread_create(&thread, NULL, disturb, &shared));
	answer(shared);
	CHECK(handled >= 3);
}

static void reader_is_killed(void)
{
	int fd = open_umad(0);
	pid_t child = fork();
	if (!child)
		answer(fd), exit(1);
	await_call(child, SYS_read);
	OK(kill(child, SIGKILL));
	EQUAL(wait(NULL), child);
	ask(fd, OWN_LID);
	answer(fd);
}

static void copy_keeps_the_agents(void)
{
	int fd = open_umad(O_NONBLOCK), other = open_umad(0);
	struct stat st;
	struct packet p;
	OK(serve(fd, 1 << TRAP));
	int copy = dup(fd);
	OK(close(fd));
	OK(fstat(copy, &st));
	CHECK(S_ISCHR(st.st_mode) && st.st_rdev == makedev(231, 0));
	ERRNO(read(copy, &p, sizeof p), EAGAIN);
	ERRNO(serve(other, 1 << TRAP), EINVAL);
}

static void close_frees_at_once(void)
{
	for (int i = 0; i < 300; i++) {
		int fd = open(UMAD, O_RDWR), issm = open(ISSM, O_NONBLOCK);
		CHECK(issm >= 0);
		OK(serve(fd, 1 << TRAP));
		OK(close(fd));
		OK(close(issm));
	}
}

static void issm_is_exclusive(void)
{
	int fd = open_umad(0), status;
	ask(fd, OWN_LID);
	CHECK(!answer(fd));
	int issm = open(ISSM, O_RDONLY);
	ask(fd, OWN_LID);
	CHECK(answer(fd));
	ERRNO(open(ISSM, O_NONBLOCK), EAGAIN);
	ERRNO(read(issm, &status, 1), EINVAL);

	pid_t child = fork();
	if (!child) {
		OK(close(issm));
		CHECK(open(ISSM, O_RDONLY) >= 0);
		exit(0);
	}
	await_call(child, SYS_openat);
	OK(close(issm));
	EQUAL(wait(&status), child);
	OK(status);
	do
		ask(fd, OWN_LID);
	while (answer(fd));
}

CASES({"polls", polls}, {"waits-for-a-time-out", waits_for_a_time_out}, {"read-is-interrupted", read_is_interrupted},
      {"read-is-restarted", read_is_restarted}, {"reader-is-killed", reader_is_killed},
      {"copy-keeps-the-agents", copy_keeps_the_agents}, {"close-frees-at-once", close_frees_at_once},
      {"issm-is-exclusive", issm_is_exclusive})
