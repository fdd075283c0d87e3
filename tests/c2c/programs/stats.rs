// Two threads count in neighbouring fields. They go on until each has often seen the other run
// beside it, and the status is 77 if that takes too long.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

#[repr(align(16))]
struct Stats {
    hits: AtomicU64,
    misses: AtomicU64,
}

#[repr(align(256))]
struct Beat(AtomicU64);

const ENOUGH: u64 = 20_000;
static BEATS: [Beat; 2] = [Beat(AtomicU64::new(0)), Beat(AtomicU64::new(0))];
static MEETINGS: Beat = Beat(AtomicU64::new(0));

#[inline(never)]
fn count(stats: &Stats, worker: usize) {
    for _ in 0..2000 {
        if worker == 0 {
            stats.hits.fetch_add(1, Relaxed);
        } else {
            stats.misses.fetch_add(2, Relaxed);
        }
    }
}

fn work(stats: &Stats, worker: usize) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while MEETINGS.0.load(Relaxed) < ENOUGH && Instant::now() < deadline {
        let beat = BEATS[1 - worker].0.load(Relaxed);
        count(stats, worker);
        BEATS[worker].0.fetch_add(1, Relaxed);
        MEETINGS.0.fetch_add((BEATS[1 - worker].0.load(Relaxed) != beat) as u64, Relaxed);
    }
}

fn main() {
    let stats = Box::new(Stats { hits: AtomicU64::new(0), misses: AtomicU64::new(0) });
    std::thread::scope(|scope| {
        scope.spawn(|| work(&stats, 1));
        work(&stats, 0);
    });
    std::process::exit(if MEETINGS.0.load(Relaxed) < ENOUGH { 77 } else { 0 });
}
