// Goroutines on small stacks, preempted by SIGURG, with calls into C and back from a thread of C's,
// faults that become panics, and a child process.
package main

/*
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

extern void fromC(void);
static unsigned mix(unsigned value) {
  for (int step = 0; step < 2000; ++step) value = value * 1664525 + 1013904223;
  return value;
}
static void* call_back(void* unused) {
  stack_t stack = {malloc(65536), 0, 65536};
  sigaltstack(&stack, NULL);
  fromC();
  return unused;
}
static void call_from_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, call_back, NULL);
  pthread_join(thread, NULL);
}
*/
import "C"

import (
	"fmt"
	"os/exec"
	"runtime"
)

func survives(pointer *int) (result int) {
	defer func() {
		if recover() != nil {
			result = 1
		}
	}()
	return *pointer
}

func work(seed int) int {
	counts := map[int][]int{}
	faults := 0
	for step := 0; step < 40000; step++ {
		counts[(step*seed)%5003] = make([]int, step%16)
		if step%200 == 0 {
			faults += survives(nil) + int(C.mix(C.uint(step))&1)
		}
	}
	runtime.GC()
	return len(counts) + faults
}

//export fromC
func fromC() { fmt.Println("from C:", work(3)) }

func main() {
	results := make(chan int)
	for seed := 1; seed <= 16; seed++ {
		go func(seed int) { results <- work(seed) }(seed)
	}
	sum := 0
	for seed := 1; seed <= 16; seed++ {
		sum += <-results
	}
	child, err := exec.Command("sh", "-c", "echo ${LD_PRELOAD-nothing}").Output()
	C.call_from_thread()
	fmt.Println(sum, string(child), err)
}
