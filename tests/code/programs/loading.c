// loading WAY FUNCTION: runs a function of walkers.c. WAY says how its code gets into memory. Those
// of a library load ./libwalkers.so.

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "walk.h"

typedef long Walker(void);

struct Text {
  uintptr_t inside;
  char* start;
  size_t size;
};

static int find_text(struct dl_phdr_info* object, size_t size, void* argument) {
  (void)size;
  struct Text* const text = (struct Text*)argument;
  const uintptr_t page = (uintptr_t)getpagesize();
  for (int index = 0; index < object->dlpi_phnum; ++index) {
    const ElfW(Phdr)* const segment = &object->dlpi_phdr[index];
    const uintptr_t first = object->dlpi_addr + segment->p_vaddr;
    if (segment->p_type == PT_LOAD && text->inside - first < segment->p_memsz) {
      text->start = (char*)(first / page * page);
      text->size = (first % page + segment->p_memsz + page - 1) / page * page;
    }
  }
  return 0;
}

static struct Text text_around(Walker* function) {
  struct Text text = {(uintptr_t)function, NULL, 0};
  dl_iterate_phdr(find_text, &text);
  return text;
}

static char* map_anonymous(char* address, size_t size) {
  return (char*)mmap(address, size, PROT_READ | PROT_WRITE | PROT_EXEC,
                     MAP_PRIVATE | MAP_ANONYMOUS | (address != NULL ? MAP_FIXED : 0), -1, 0);
}

// mremap changes the text in one step, so this may be part of it.
static void move_text(struct Text text) {
  char* const copy = map_anonymous(NULL, text.size);
  memcpy(copy, text.start, text.size);
  __builtin___clear_cache(copy, copy + text.size);
  if (mremap(copy, text.size, text.size, MREMAP_MAYMOVE | MREMAP_FIXED, text.start) == MAP_FAILED ||
      mprotect(text.start, text.size, PROT_READ | PROT_EXEC) != 0) {
    abort();
  }
}

// A loop that counts its argument down, at the address where the library had `function`.
static void run_generated_code(struct Text text, Walker* function) {
#ifdef __x86_64__
  const unsigned char code[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#else
  const uint32_t code[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif
  map_anonymous(text.start, text.size);
  memcpy((void*)function, code, sizeof code);
  __builtin___clear_cache(text.start, text.start + text.size);
  mprotect(text.start, text.size, PROT_READ | PROT_EXEC);
  for (const clock_t end = clock() + CLOCKS_PER_SEC / 4; clock() < end;) {
    ((void (*)(long))(void*)function)(1000000);
  }
}

static void* load_copy(int copy, const char* path) {
  sendfile(copy, open("libwalkers.so", O_RDONLY), NULL, 1 << 30);
  return dlopen(path, RTLD_NOW);
}

static void* load(const char* way) {
  void* library = NULL;
  if (strcmp(way, "unlinked") == 0) {
    const int copy = open("unpacked.so", O_CREAT | O_WRONLY, 0700);
    library = load_copy(copy, "./unpacked.so");
    close(copy);
    unlink("unpacked.so");
  } else if (strncmp(way, "memfd", 5) == 0) {
    const int copy = memfd_create("unpacked", 0);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
    library = load_copy(copy, path);
    if (strcmp(way, "memfd_closed") == 0) {
      close(copy);
    }
  } else if (strstr(way, "linked_in") == NULL) {
    library = dlopen("./libwalkers.so", RTLD_LAZY | (strcmp(way, "deep") == 0 ? RTLD_DEEPBIND : 0));
  } else {
    library = dlopen(NULL, RTLD_NOW);
  }
  return library;
}

int main(int count, char** arguments) {
  void* const library = count == 3 ? load(arguments[1]) : NULL;
  Walker* const function = library != NULL ? (Walker*)dlsym(library, arguments[2]) : NULL;
  if (function == NULL) {
    return 2;
  }
  const struct Text text = text_around(function);
  if (strncmp(arguments[1], "moved", 5) == 0) {
    move_text(text);
  }
  if (strcmp(arguments[1], "replaced") == 0) {
    setenv("WALK_SECONDS", "0.03", 1);
    function();
    dlclose(library);
    run_generated_code(text, function);
    return 0;
  }
  function();
  return dlclose(library);
}
