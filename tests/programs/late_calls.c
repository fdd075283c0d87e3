// Functions whose calls are known, for call chains that start after the sampled one has moved on.
// It is never run.
#define KEPT __attribute__((noinline, used))

static volatile int sink;

KEPT void frameless(void) { sink = 0; }

// A function that calls another has a frame.
#define FRAMED(name, value) \
  KEPT void name(void) {    \
    frameless();            \
    sink = (value);         \
  }

FRAMED(helper, 1)
FRAMED(sibling, 2)
FRAMED(by_pointer, 3)

KEPT void sampled(void) {
  helper();
  sink = 4;
}

KEPT void caller(void) {
  sampled();
  sink = 5;
  sibling();
  sink = 6;
}

FRAMED(wrapped, 8)
KEPT void wrapper(void) { wrapped(); }

KEPT void through_wrapper(void) {
  wrapper();
  sibling();
  sink = 9;
}

void (*volatile handler)(void) = by_pointer;

KEPT void dispatch(void) {
  handler();
  sibling();
  sink = 7;
}

int main(void) {
  caller();
  dispatch();
  through_wrapper();
  return sink;
}
