/* Repeats its input, and reports each signal as it arrives. With an argument, it leaves signals alone. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void report(int sig)
{
	char line[] = "signal 00\n", *end = line + 7;
	if (sig >= 10)
		*end++ = '0' + sig / 10;
	*end++ = '0' + sig % 10;
	*end++ = '\n';
	if (write(STDOUT_FILENO, line, end - line) < 0)
		_exit(1);
}

int main(int argc, char **argv)
{
	const int signals[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGALRM, 0};
	for (int i = 0; argc == 1 && signals[i]; i++)
		sigaction(signals[i], &(struct sigaction){.sa_handler = report, .sa_flags = SA_RESTART}, NULL);

	setvbuf(stdout, NULL, _IOLBF, 0);
	printf("ready %d\n", getpid());
	for (char line[100]; fgets(line, sizeof(line), stdin);)
		printf("read %s", line);
	return 0;
}
