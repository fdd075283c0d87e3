// sharing_memory KIND [WORKERS]: walks shared memory. With WORKERS, that many grandchildren do so,
// as in a server that forks ahead, beside one child that sleeps.

#define _GNU_SOURCE
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

#include "walk.h"

static void* map_shared(const char* kind) {
  const size_t size = kCells * sizeof(struct Cell);
  int file = -1;
  if (strcmp(kind, "sysv") == 0) {
    const int segment = shmget(IPC_PRIVATE, size, 0600);
    void* const address = shmat(segment, NULL, 0);
    shmctl(segment, IPC_RMID, NULL);
    return address;
  }
  if (strcmp(kind, "memfd") == 0) {
    file = memfd_create("cells", 0);
  } else if (strcmp(kind, "posix") == 0) {
    char name[32];
    snprintf(name, sizeof name, "/cells-%d", getpid());
    file = shm_open(name, O_CREAT | O_RDWR, 0600);
    shm_unlink(name);
  }
  if (file >= 0 && ftruncate(file, (off_t)size) != 0) {
    abort();
  }
  return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | (file < 0 ? MAP_ANONYMOUS : 0), file,
              0);
}

static int is_new_child(const char* name) {
  if (fork() != 0) {
    return 0;
  }
  prctl(PR_SET_PDEATHSIG, 9);
  prctl(PR_SET_NAME, name);
  return 1;
}

int main(int count, char** arguments) {
  struct Cell* const cells = map_shared(arguments[1]);
  if (count == 2) {
    return walk(cells) == 1;
  }
  if (is_new_child("sleeper")) {
    for (int worker = 0; worker < atoi(arguments[2]); ++worker) {
      if (is_new_child("worker")) {
        return walk(cells) == 1;
      }
    }
  }
  return wait(NULL) < 0;
}
