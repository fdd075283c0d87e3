// Two workers that share a cache line, or seem to: `sharing SCENARIO [SECONDS]`. Each has a CPU of
// its own, and they go on until they have run at once for SECONDS, however loaded the machine is.
// The status is 77 if they could not.

#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "known_answer.h"

enum { kApart = 256, kSteps = 500, kCannotRun = 77, kPhases = 6, kCells = 1024 };

struct Counters {
  uint64_t first;
  uint64_t second;
};

struct Guarded {
  int lock;
  uint64_t total;
};

struct Queue {
  pthread_mutex_t mutex;
  uint64_t length;
};

struct Quota {
  uint64_t in_use;
  uint64_t capacity;
};

struct Padded {
  _Alignas(kApart) uint64_t value;
};

// One line long. It is parted only from its neighbour, and only if its array starts on a line.
struct Job {
  uint64_t limit;
  uint64_t unused[2];
  uint64_t sums[5];
};

struct Ring {
  uint64_t head;
  uint64_t tail;
  _Alignas(kApart) uint64_t cells[kCells];
};

_Alignas(kApart) struct Counters counters;
_Alignas(kApart) struct Guarded guarded;
_Alignas(kApart) struct Queue queue = {PTHREAD_MUTEX_INITIALIZER, 0};
_Alignas(kApart) struct Quota quota;
struct Padded padded[2];
_Alignas(kApart) struct Ring ring;
_Alignas(kApart) unsigned char marks[64];
_Alignas(kApart) uint64_t dealt[8];
static _Thread_local _Alignas(kApart) struct Counters own_counters;
static _Alignas(kApart) struct Job* jobs;

// Mapped shared, since the workers may be processes.
static struct Padded* heartbeats;
static _Alignas(kApart) uint64_t* targets[2];
static pthread_barrier_t barrier;
static double seconds;
static int cpus[2];

HOT_FUNCTION void add_atomically(int worker) {
  uint64_t* const counter = targets[worker];
  for (int i = 0; i < kSteps; ++i) {
    __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
  }
}

HOT_FUNCTION void add_plainly(int worker) {
  volatile uint64_t* const counter = targets[worker];
  for (int i = 0; i < kSteps; ++i) {
    *counter += 1;
  }
}

HOT_FUNCTION void add_below_limit(int worker) {
  volatile uint64_t* const counter = targets[worker];
  for (int i = 0; i < kSteps; ++i) {
    const uint64_t count = *counter;
    if (count < UINT64_MAX / 2) {
      *counter = count + 1;
    }
  }
}

HOT_FUNCTION void only_read(int worker) {
  const volatile uint64_t* const value = targets[worker];
  for (int i = 0; i < kSteps; ++i) {
    (void)*value;
  }
}

HOT_FUNCTION void add_under_spin_lock(int worker) {
  (void)worker;
  for (int i = 0; i < kSteps; ++i) {
    while (__atomic_exchange_n(&guarded.lock, 1, __ATOMIC_ACQUIRE)) {
    }
    ++guarded.total;
    __atomic_store_n(&guarded.lock, 0, __ATOMIC_RELEASE);
  }
}

HOT_FUNCTION void add_under_mutex(int worker) {
  (void)worker;
  for (int i = 0; i < kSteps; ++i) {
    pthread_mutex_lock(&queue.mutex);
    ++queue.length;
    pthread_mutex_unlock(&queue.mutex);
  }
}

// Other work lies around the read, so that it is not just a hit in the line that the write fetched.
// Its length varies, since a handover takes from 20 ns to 300, by where the two CPUs are.
HOT_FUNCTION void take_quota(int worker) {
  for (int i = 0; i < kSteps / 10; ++i) {
    const int steps = 30 + i * (37 + worker * 16) % 400;
    __atomic_fetch_add(&quota.in_use, 1, __ATOMIC_RELAXED);
    for (volatile int pause = 0; pause < steps; ++pause) {
    }
    (void)*(volatile uint64_t*)&quota.capacity;
    for (volatile int pause = 0; pause < 30; ++pause) {
    }
  }
}

HOT_FUNCTION void run_job(int worker) {
  volatile struct Job* const job = &jobs[worker];
  for (uint64_t i = 0; i < job->limit; ++i) {
    job->sums[2] += i;
    job->sums[3] += i;
    job->sums[4] += i;
  }
}

// Each index is loaded, and stored only after a branch, so a timer may never sample the store.
HOT_FUNCTION void put_cell(void) {
  const uint64_t tail = __atomic_load_n(&ring.tail, __ATOMIC_RELAXED);
  if (tail - __atomic_load_n(&ring.head, __ATOMIC_ACQUIRE) != kCells) {
    ring.cells[tail % kCells] = next_random(tail);
    __atomic_store_n(&ring.tail, tail + 1, __ATOMIC_RELEASE);
  }
}

HOT_FUNCTION uint64_t take_cell(void) {
  const uint64_t head = __atomic_load_n(&ring.head, __ATOMIC_RELAXED);
  uint64_t cell = 0;
  if (head != __atomic_load_n(&ring.tail, __ATOMIC_ACQUIRE)) {
    cell = next_random(ring.cells[head % kCells]);
    __atomic_store_n(&ring.head, head + 1, __ATOMIC_RELEASE);
  }
  return cell;
}

static void pass_cells(int worker) {
  for (int i = 0; i < kSteps; ++i) {
    if (worker == 0) {
      put_cell();
    } else {
      take_cell();
    }
  }
}

// The first load of the line takes the wait, and each end loads its own index first. So a timer
// sees so few reads of the other's index that its verdict can go either way. This adds some.
HOT_FUNCTION uint64_t peek_at_tail(void) { return __atomic_load_n(&ring.tail, __ATOMIC_ACQUIRE); }

static void pass_cells_and_peek(int worker) {
  for (int i = 0; i < kSteps; ++i) {
    if (worker == 0) {
      put_cell();
    } else if (i % 16 == 0) {
      peek_at_tail();
    } else {
      take_cell();
    }
  }
}

HOT_FUNCTION void mark_half(int worker) {
  for (int i = 0; i < 32 * 16; ++i) {
    __atomic_fetch_add(&marks[worker * 32 + i % 32], 1, __ATOMIC_RELAXED);
  }
}

HOT_FUNCTION void add_to_alternate(int worker) {
  for (int i = 0; i < kSteps; ++i) {
    __atomic_fetch_add(&dealt[worker + i % 4 * 2], 1, __ATOMIC_RELAXED);
  }
}

// The first worker is the thread that prepared the scenario.
HOT_FUNCTION void poll_own_counters(int worker) {
  if (worker != 0) {
    only_read(worker);
    return;
  }
  for (int i = 0; i < kSteps; ++i) {
    __atomic_fetch_add(&own_counters.second, 1, __ATOMIC_RELAXED);
  }
}

static double wall_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void (*step)(int worker);

static bool run_together(int worker) {
  volatile uint64_t* const done = &heartbeats[2].value;
  volatile uint64_t* const other = &heartbeats[1 - worker].value;
  const double deadline = wall_seconds() + 40;
  for (double together = 0; !*done;) {
    const uint64_t beat = *other;
    const double start = wall_seconds();
    double took = 0;
    while (took < 0.0005) {
      step(worker);
      took = wall_seconds() - start;
    }
    ++*(volatile uint64_t*)&heartbeats[worker].value;
    together += *other != beat && took < 0.001 ? took : 0;
    if (together >= seconds || start > deadline) {
      *done = together >= seconds ? 1 : 2;
    }
  }
  return *done == 1;
}

static bool run_for(int worker, double cpu_seconds) {
  for (const double start = thread_seconds(); thread_seconds() - start < cpu_seconds;) {
    for (int i = 0; i < 100; ++i) {
      step(worker);
    }
  }
  return true;
}

static bool run_unwatched(int worker) { return run_for(worker, 3 * seconds); }

static bool run_in_phases(int worker) {
  for (int phase = 0; phase < kPhases; ++phase) {
    if (phase % 2 == worker) {
      run_for(worker, seconds / 3);
    }
    pthread_barrier_wait(&barrier);
  }
  return true;
}

static void use_neighbours(void) {
  targets[0] = &counters.first;
  targets[1] = &counters.second;
}

static void use_one_counter(void) { targets[0] = targets[1] = &counters.first; }
static void use_guarded(void) { targets[0] = (uint64_t*)&guarded; }
static void use_queue(void) { targets[0] = (uint64_t*)&queue; }
static void use_quota(void) { targets[0] = &quota.in_use; }

static void use_ring(void) { targets[0] = &ring.head; }
static void use_marks(void) { targets[0] = (uint64_t*)marks; }
static void use_dealt(void) { targets[0] = dealt; }
static void use_own_counters(void) { targets[0] = targets[1] = &own_counters.first; }

static void use_jobs(void) {
  do {
    jobs = calloc(2, sizeof *jobs);
  } while ((uintptr_t)jobs % 64 != 48);
  jobs[0].limit = jobs[1].limit = kSteps;
  targets[0] = &jobs[1].limit;
}

static void use_padded(void) {
  targets[0] = &padded[0].value;
  targets[1] = &padded[1].value;
}

static void use_one_cpu(void) {
  use_neighbours();
  cpus[1] = cpus[0];
}

static void initialise_neighbours(void) {
  use_neighbours();
  step = add_plainly;
  run_for(0, seconds / 4);
}

static void use_inherited_memory(void) {
  targets[0] = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  targets[1] = targets[0] + 1;
}

// Each worker reaches the file's second page at an address and from an offset of its own.
static void use_file(void) {
  const long page = sysconf(_SC_PAGESIZE);
  const int file = memfd_create("counters", 0);
  if (ftruncate(file, 2 * page) != 0) {
    exit(1);
  }
  targets[0] = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, file, page);
  targets[1] = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  targets[1] += page / sizeof(uint64_t) + 1;
}

static void use_heap_objects(void) {
  do {
    targets[0] = calloc(1, sizeof(uint64_t));
    targets[1] = calloc(1, sizeof(uint64_t));
  } while ((uintptr_t)targets[0] / 64 != (uintptr_t)targets[1] / 64 && malloc(40) != NULL);
}

static const struct Scenario {
  const char* name;
  void (*prepare)(void);  // sets the targets, of which the first is announced
  void (*step)(int worker);
  bool (*run)(int worker);
  bool forks;
} scenarios[] = {
    {"atomic_counters", use_neighbours, add_atomically, run_together, false},
    {"plain_counters", use_neighbours, add_plainly, run_together, false},
    {"limited_counters", use_neighbours, add_below_limit, run_together, false},
    {"one_counter", use_one_counter, add_atomically, run_together, false},
    {"spin_lock", use_guarded, add_under_spin_lock, run_together, false},
    {"mutex", use_queue, add_under_mutex, run_together, false},
    {"quota", use_quota, take_quota, run_together, false},
    {"padded", use_padded, add_atomically, run_together, false},
    {"read_only", initialise_neighbours, only_read, run_together, false},
    {"phases", use_neighbours, add_atomically, run_in_phases, false},
    {"one_cpu", use_one_cpu, add_atomically, run_unwatched, false},
    {"heap_objects", use_heap_objects, add_atomically, run_together, false},
    {"elements", use_jobs, run_job, run_together, false},
    {"runs", use_marks, mark_half, run_together, false},
    {"alternate", use_dealt, add_to_alternate, run_together, false},
    {"ring", use_ring, pass_cells, run_together, false},
    {"peeked_ring", use_ring, pass_cells_and_peek, run_together, false},
    {"thread_local", use_own_counters, poll_own_counters, run_together, false},
    {"inherited_memory", use_inherited_memory, add_atomically, run_together, true},
    {"shared_file", use_file, add_atomically, run_together, true},
    {"private_pages", use_neighbours, add_atomically, run_together, true},
};

static const struct Scenario* scenario;

static void* run_worker(void* worker) {
  cpu_set_t own;
  CPU_ZERO(&own);
  CPU_SET(cpus[worker != NULL], &own);
  const bool ran = sched_setaffinity(0, sizeof own, &own) == 0 && scenario->run(worker != NULL);
  return ran ? NULL : (void*)&scenario;
}

// The first and the last, which are the least likely to be two threads of one core.
static bool choose_cpus(void) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) < 2) {
    return false;
  }
  for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) {
      cpus[seen++ == 0 ? 0 : 1] = cpu;
    }
  }
  return true;
}

int main(int argc, char** argv) {
  for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; ++i) {
    scenario = strcmp(argv[1], scenarios[i].name) == 0 ? &scenarios[i] : scenario;
  }
  if (scenario == NULL) {
    fputs("usage: sharing SCENARIO [SECONDS]\n", stderr);
    return 2;
  }
  if (!choose_cpus()) {
    return kCannotRun;
  }
  seconds = seconds_argument(argc - 1, argv + 1);
  heartbeats = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  pthread_barrier_init(&barrier, NULL, 2);
  scenario->prepare();
  step = scenario->step;
  announce("line", targets[0], sizeof *targets[0]);

  pthread_t thread;
  const pid_t child = scenario->forks ? fork() : 0;
  if (scenario->forks && child == 0) {
    _exit(run_worker(cpus) != NULL);
  }
  if (child < 0 || (!scenario->forks && pthread_create(&thread, NULL, run_worker, cpus) != 0)) {
    return 1;
  }
  const bool ran = run_worker(NULL) == NULL;
  if (scenario->forks) {
    waitpid(child, NULL, 0);
  } else {
    pthread_join(thread, NULL);
  }
  if (!ran) {
    puts("never ran at once");
  }
  return ran ? 0 : kCannotRun;
}
