// Two threads render a Julia set, and add up the iterations that its pixels took.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const SIDE: usize = 8500;

extern "C" {
    fn sched_getaffinity(pid: i32, size: usize, mask: *mut [u64; 16]) -> i32;
    fn sched_setaffinity(pid: i32, size: usize, mask: *const [u64; 16]) -> i32;
}

fn pin_to_nth_cpu(nth: usize) {
    let mut allowed = [0; 16];
    unsafe { sched_getaffinity(0, 128, &mut allowed) };
    if let Some(cpu) = (0..1024).filter(|cpu| allowed[cpu / 64] >> (cpu % 64) & 1 == 1).nth(nth) {
        let mut mask = [0; 16];
        mask[cpu / 64] = 1 << (cpu % 64);
        unsafe { sched_setaffinity(0, 128, &mask) };
    }
}

fn escape_time(mut x: f64, mut y: f64) -> u64 {
    let mut steps = 0;
    while steps < 40 && x * x + y * y < 4.0 {
        (x, y) = (x * x - y * y - 0.8, 2.0 * x * y + 0.156);
        steps += 1;
    }
    steps
}

#[inline(never)]
fn render(worker: usize, iterations: &AtomicU64) {
    pin_to_nth_cpu(worker);
    let scale = |pixel: usize| 3.0 * pixel as f64 / SIDE as f64 - 1.5;
    #[cfg(fixed)]
    let mut own = 0;
    for row in (worker..SIDE).step_by(2) {
        for column in 0..SIDE {
            let steps = escape_time(scale(column), scale(row));
            #[cfg(not(fixed))]
            iterations.fetch_add(steps, Relaxed);
            #[cfg(fixed)]
            {
                own += steps;
            }
        }
    }
    #[cfg(fixed)]
    iterations.fetch_add(own, Relaxed);
}

fn main() {
    let iterations = Box::new(AtomicU64::new(0));
    std::thread::scope(|scope| {
        scope.spawn(|| render(1, &iterations));
        render(0, &iterations);
    });
    println!("{}", iterations.load(Relaxed));
}
