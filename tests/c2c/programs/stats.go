// Two goroutines count in neighbouring fields. They go on until each has often seen the other run
// beside it, and the status is 77 if that takes too long.
package main

import (
	"os"
	"sync/atomic"
	"time"
)

type Stats struct{ hits, misses int64 }

type Beat struct {
	_     [256]byte
	count int64
}

const enough = 20000

var beats [3]Beat // the last counts the meetings

//go:noinline
func count(stats *Stats, worker int) {
	for i := 0; i < 2000; i++ {
		if worker == 0 {
			atomic.AddInt64(&stats.hits, 1)
		} else {
			atomic.AddInt64(&stats.misses, 1)
		}
	}
}

func work(stats *Stats, worker int) {
	deadline := time.Now().Add(30 * time.Second)
	for atomic.LoadInt64(&beats[2].count) < enough && time.Now().Before(deadline) {
		beat := atomic.LoadInt64(&beats[1-worker].count)
		count(stats, worker)
		atomic.AddInt64(&beats[worker].count, 1)
		if atomic.LoadInt64(&beats[1-worker].count) != beat {
			atomic.AddInt64(&beats[2].count, 1)
		}
	}
}

func main() {
	stats := new(Stats)
	go work(stats, 1)
	work(stats, 0)
	if atomic.LoadInt64(&beats[2].count) < enough {
		os.Exit(77)
	}
}
