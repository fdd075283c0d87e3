// Allocates in many ways. It is linked so that malloc and operator new come here first, and prints
// for each allocation the site that it should get and then its stack:
//
//   FUNCTION LINE RETURN_ADDRESS...

#include <execinfo.h>

#include <vector>

#include "../known_answer.h"

#define INLINED __attribute__((always_inline)) inline
#define SITE(...) (site_function = __func__, site_line = __LINE__, __VA_ARGS__)

const char* volatile site_function;
volatile int site_line;
void* volatile kept;
volatile size_t wanted = 100;
volatile size_t bytes_taken;

struct Node {
  Node* next;
  long value;
};

static INLINED void print_stack() {
  void* frames[32];
  const int count = backtrace(frames, 32);
  printf("%s %d", site_function, site_line);
  for (int i = 1; i < count; ++i) {
    printf(" %p", frames[i]);
  }
  printf("\n");
}

extern "C" {

void* __real_malloc(size_t size);

void* __wrap_malloc(size_t size) {
  print_stack();
  return __real_malloc(size);
}

void* __wrap__Znwm(size_t size) {
  print_stack();
  return __real_malloc(size);
}

// Wrappers. Only the first has the name of one.

HOT_FUNCTION void* xmalloc(size_t size) {
  void* memory = malloc(size);
  if (memory == nullptr) {
    abort();
  }
  return memory;
}

HOT_FUNCTION void* obtain(size_t amount) {
  void* memory = xmalloc(amount);
  bytes_taken = bytes_taken + amount;
  return memory;
}

HOT_FUNCTION char* with_header(unsigned long amount) {
  auto* header = static_cast<size_t*>(malloc(amount + 16));
  *header = amount;
  return reinterpret_cast<char*>(header + 2);
}

static INLINED void* inlined_wrapper(size_t size) {
  void* memory = obtain(size);
  bytes_taken = 0;
  return memory;
}

// These look like wrappers in one way or another, and are sites.

HOT_FUNCTION Node* new_node() {
  auto* node = static_cast<Node*>(SITE(malloc(sizeof(Node))));
  bytes_taken = 0;
  return node;
}

HOT_FUNCTION Node* make_nodes(size_t count) {
  auto* nodes = static_cast<Node*>(SITE(xmalloc(count * sizeof(Node))));
  bytes_taken = 0;
  return nodes;
}

HOT_FUNCTION void* pool_malloc(size_t size) {
  char* chunk = static_cast<char*>(SITE(malloc(size + 4096)));
  kept = chunk + size;
  return chunk;
}

HOT_FUNCTION void* try_malloc_and_free(size_t size) {
  void* volatile memory = SITE(malloc(size));
  free(memory);
  return nullptr;
}

HOT_FUNCTION void through_wrappers() {
  kept = SITE(xmalloc(wanted));
  kept = SITE(obtain(wanted));
  kept = SITE(with_header(wanted));
  kept = SITE(inlined_wrapper(wanted));
}

HOT_FUNCTION void through_the_library() {
  std::vector<Node> nodes;
  SITE(nodes.push_back({}));
  SITE(nodes.resize(wanted));
  kept = nodes.data();
  kept = SITE(new Node);
}

}  // extern "C"

int main() {
  through_wrappers();
  through_the_library();
  kept = new_node();
  kept = make_nodes(wanted);
  kept = pool_malloc(wanted);
  kept = try_malloc_and_free(wanted);
  return 0;
}
