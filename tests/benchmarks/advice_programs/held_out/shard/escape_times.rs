// Two threads sample the Mandelbrot set, and tally the points by how soon they escape.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const SIDE: usize = 7000;
const LIMIT: usize = 32;
const BANDS: usize = 5;

type Tally = [AtomicU64; BANDS];

extern "C" {
    fn sched_setaffinity(pid: i32, bytes: usize, mask: *const u64) -> i32;
}

// A scheduler may leave both threads on one CPU, where they would not contend.
fn run_on(cpu: usize) {
    unsafe { sched_setaffinity(0, 8, &(1 << cpu)) };
}

fn escape_time(real: f64, imaginary: f64) -> usize {
    let (mut x, mut y) = (0.0, 0.0);
    for step in 0..LIMIT {
        if x * x + y * y > 4.0 {
            return step;
        }
        (x, y) = (x * x - y * y + real, 2.0 * x * y + imaginary);
    }
    LIMIT
}

#[inline(never)]
fn sample_rows(first: usize, tally: &Tally) {
    run_on(first);
    #[cfg(fixed)]
    let mut own = [0; BANDS];
    for row in (first..SIDE).step_by(2) {
        let imaginary = 2.6 * row as f64 / SIDE as f64 - 1.3;
        for column in 0..SIDE {
            let band = escape_time(3.0 * column as f64 / SIDE as f64 - 2.2, imaginary) / 8;
            #[cfg(not(fixed))]
            tally[band].fetch_add(1, Relaxed);
            #[cfg(fixed)]
            {
                own[band] += 1;
            }
        }
    }
    #[cfg(fixed)]
    for (total, count) in tally.iter().zip(own) {
        total.fetch_add(count, Relaxed);
    }
}

fn main() {
    let tally = Box::<Tally>::default();
    std::thread::scope(|scope| {
        scope.spawn(|| sample_rows(1, &tally));
        sample_rows(0, &tally);
    });
    let checksum = tally.iter().fold(0u64, |sum, count| sum.wrapping_mul(1009) ^ count.load(Relaxed));
    println!("{checksum}");
}
