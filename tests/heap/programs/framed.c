// A library whose one frame has FRAME_BYTES bytes, in code of the same length for any of them.
void call_back(void (*function)(int)) {
  volatile char local[FRAME_BYTES];
  local[0] = 0;
  function(local[0]);
  local[0] = 1;
}
