// Two threads count into tables of their own. They read one shared table, and none writes to it.

use std::thread;

const THREADS: u64 = 2;
const DRAWS: u64 = 300_000_000;
const BINS: usize = 512;

fn mix(value: u64) -> u64 {
    let value = (value ^ value >> 31).wrapping_mul(0x9e3779b97f4a7c15);
    value ^ value >> 29
}

fn tally(seed: u64, weights: &[u64]) -> u64 {
    let mut bins = vec![0; BINS];
    let mut state = seed;
    for draw in 0..DRAWS {
        state = mix(state ^ draw);
        bins[state as usize % BINS] += weights[(state >> 32) as usize % BINS];
    }
    bins.into_iter().max().unwrap()
}

fn main() {
    let weights: &[u64] = &(0..BINS as u64).map(|bin| mix(bin) % 10).collect::<Vec<_>>();
    let checksum: u64 = thread::scope(|scope| {
        let workers: Vec<_> =
            (1..=THREADS).map(|seed| scope.spawn(move || tally(seed, weights))).collect();
        workers.into_iter().map(|worker| worker.join().unwrap()).sum()
    });
    println!("{checksum}");
}
