// The least CPU that a broker can spend per GB on this machine: from a socket to the page cache, and
// from the page cache to a socket. Prints both, in seconds. The file is made in the current directory.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { CHUNK = 1 << 20, CHUNKS = 250, ROUNDS = 4 };
static char buffer[CHUNK];

struct cost {
  double produce, consume;
};

static void must(int ok) {
  if (!ok) {
    perror("floor");
    exit(1);
  }
}

static double cpu_seconds(void) {
  struct timespec time;
  must(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time) == 0);
  return time.tv_sec + time.tv_nsec / 1e9;
}

static void write_chunk(int fd) { must(write(fd, buffer, CHUNK) == CHUNK); }

static void receive_chunk(int fd) { must(recv(fd, buffer, CHUNK, MSG_WAITALL) == CHUNK); }

static void play_client(const struct sockaddr_in *address) {
  int broker = socket(AF_INET, SOCK_STREAM, 0);
  must(connect(broker, (const struct sockaddr *)address, sizeof *address) == 0);
  for (int round = 0; round < 1 + ROUNDS; round++) {
    for (int i = 0; i < CHUNKS; i++) write_chunk(broker);
    for (int i = 0; i < CHUNKS; i++) receive_chunk(broker);
  }
}

static struct cost play_round(int client, int log) {
  must(ftruncate(log, 0) == 0 && lseek(log, 0, SEEK_SET) == 0);
  double start = cpu_seconds();
  for (int i = 0; i < CHUNKS; i++) {
    receive_chunk(client);
    write_chunk(log);
  }
  double produced = cpu_seconds();
  for (off_t offset = 0; offset < (off_t)CHUNK * CHUNKS;) {
    must(sendfile(client, log, &offset, CHUNK) > 0);
  }
  return (struct cost){produced - start, cpu_seconds() - produced};
}

static void play_broker(int listener) {
  int client = accept(listener, NULL, NULL);
  int log = open(".", O_TMPFILE | O_RDWR, 0600);
  must(client >= 0 && log >= 0);

  // The first round is not counted. It pays for pages that the machine has not used lately, and
  // each later round takes over the pages of the one before.
  play_round(client, log);
  struct cost total = {0, 0};
  for (int round = 0; round < ROUNDS; round++) {
    struct cost cost = play_round(client, log);
    total.produce += cost.produce;
    total.consume += cost.consume;
  }
  double gigabytes = 1e-9 * CHUNK * CHUNKS * ROUNDS;
  printf("%f %f\n", total.produce / gigabytes, total.consume / gigabytes);
}

int main(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  socklen_t size = sizeof address;
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  must(bind(listener, (struct sockaddr *)&address, size) == 0);
  must(listen(listener, 1) == 0);
  must(getsockname(listener, (struct sockaddr *)&address, &size) == 0);
  memset(buffer, 7, CHUNK);

  // The client is a process of its own, so that its CPU is not counted.
  pid_t child = fork();
  must(child >= 0);
  if (child == 0) {
    play_client(&address);
  } else {
    play_broker(listener);
    wait(NULL);
  }
}
