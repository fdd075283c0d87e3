// A byte-code loop whose cases fall into each other. The start of a case is reached both through a
// jump table and from the store before it, so that store may or may not have run. Stores touch only
// even cells; rebuilding one that did not run gives an odd cell half of the time.

#include "known_answer.h"

#define CELL_COUNT 4096
#define CODE_LENGTH 4096

volatile uint64_t cells[CELL_COUNT];
uint8_t code[CODE_LENGTH];

// The empty statement stops the compiler from rounding `cell` just once for several cases.
#define STORE(value)                 \
  cell &= ~(size_t)1;                \
  __asm__ volatile("" : "+r"(cell)); \
  cells[cell] = (value);             \
  __attribute__((fallthrough))

HOT_FUNCTION void interpret(void) {
  for (size_t pc = 0; pc < CODE_LENGTH; ++pc) {
    size_t cell = pc;
    __asm__ volatile("" : "+r"(cell));  // or each case would start with a copy of its own
    switch (code[pc]) {
      case 0:
        STORE(10);
      case 1:
        STORE(11);
      case 2:
        STORE(12);
      case 3:
        STORE(13);
      case 4:
        STORE(14);
      case 5:
        STORE(15);
      case 6:
        STORE(16);
      default:
        break;
    }
  }
}

int main(int argc, char** argv) {
  announce("cells", (const void*)cells, sizeof cells);
  announce("code", code, sizeof code);
  const double end = thread_seconds() + seconds_argument(argc, argv);
  for (uint64_t state = 1; thread_seconds() < end;) {
    for (size_t pc = 0; pc < CODE_LENGTH; ++pc) {
      state = next_random(state);
      code[pc] = (uint8_t)(state >> 61);
    }
    for (int i = 0; i < 8; ++i) {
      interpret();
    }
  }
  return 0;
}
