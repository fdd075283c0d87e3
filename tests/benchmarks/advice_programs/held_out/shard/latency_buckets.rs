// Two threads simulate requests, and count their latencies in one histogram.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const REQUESTS: u64 = 50_000_000;

#[derive(Default)]
#[repr(align(64))]
struct Histogram {
    buckets: [AtomicU64; 4],
}

extern "C" {
    fn sched_setaffinity(pid: i32, size: usize, mask: *const u64) -> i32;
}

fn mix(value: u64) -> u64 {
    let value = (value ^ (value >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93);
    value ^ (value >> 29)
}

#[inline(never)]
fn serve(worker: u64, histogram: &Histogram) {
    // A refusal only leaves the worker where the scheduler put it.
    unsafe { sched_setaffinity(0, 8, &(1 << worker)) };
    let mut state = worker + 1;
    for request in 0..REQUESTS {
        state = (0..6).fold(state ^ request, |state, hop| mix(state.wrapping_add(hop)));
        histogram.buckets[(state % 4) as usize].fetch_add(1, Relaxed);
    }
}

fn main() {
    let copies = if cfg!(fixed) { 2 } else { 1 };
    let histograms: Vec<Histogram> = (0..copies).map(|_| Histogram::default()).collect();
    std::thread::scope(|scope| {
        scope.spawn(|| serve(1, &histograms[copies - 1]));
        serve(0, &histograms[0]);
    });
    let count = |bucket: usize| histograms.iter().map(|each| each.buckets[bucket].load(Relaxed)).sum::<u64>();
    println!("{}", (0..4).fold(0, |digest, bucket| mix(digest ^ count(bucket))));
}
