// Two types come from one arena, and two more from a function that lists every block that it makes.

#include "truth.h"

enum { kCount = 4096, kChunkBytes = 1 << 16 };

struct Account {
  long id;
  long balance;
};

struct Arena {
  char* next;
  char* end;
};

struct Listed {
  struct Listed* next;
  size_t size;
};

struct Listed* all_blocks;

HOT_FUNCTION void* carve(struct Arena* arena, size_t size) {
  if ((size_t)(arena->end - arena->next) >= size) {
    arena->next += size;
    return arena->next - size;
  }
  const size_t bytes = size > kChunkBytes ? size : kChunkBytes;
  char* chunk = malloc(bytes);
  arena->next = chunk + size;
  arena->end = chunk + bytes;
  return chunk;
}

HOT_FUNCTION void* make_listed(size_t size) {
  struct Listed* block = malloc(sizeof *block + size);
  block->next = all_blocks;
  block->size = size;
  all_blocks = block;
  return block + 1;
}

HOT_FUNCTION void age(struct Particle* particle) { ++particle->age; }
HOT_FUNCTION void pay(struct Account* account) { ++account->balance; }

static struct Particle* carved_particles[kCount];
static struct Account* carved_accounts[kCount];
static struct Particle* listed_particles[kCount];
static struct Account* listed_accounts[kCount];

int main(int argc, char** argv) {
  struct Arena arena = {0};
  const char* object;
  for (int i = 0; i < kCount; ++i) {
    carved_particles[i] = carve(&arena, sizeof(struct Particle));
    TOUCHES("age", carved_particles[i]->age, "Particle in 64 KiB allocated at pools.c:*",
            "Particle::age");
    carved_accounts[i] = carve(&arena, sizeof(struct Account));
    TOUCHES("pay", carved_accounts[i]->balance, "Account in 64 KiB allocated at pools.c:*",
            "Account::balance");
    listed_particles[i] = ALLOCATED(object, "Particle", make_listed(sizeof(struct Particle)));
    TOUCHES("age", listed_particles[i]->age, object, "Particle::age");
    listed_accounts[i] = ALLOCATED(object, "Account", make_listed(sizeof(struct Account)));
    TOUCHES("pay", listed_accounts[i]->balance, object, "Account::balance");
  }
  REPEAT_FOR(seconds_argument(argc, argv)) {
    for (int i = 0; i < kCount; ++i) {
      age(carved_particles[i * 769 % kCount]);
      pay(carved_accounts[i * 769 % kCount]);
      age(listed_particles[i * 769 % kCount]);
      pay(listed_accounts[i * 769 % kCount]);
    }
  }
  return 0;
}
