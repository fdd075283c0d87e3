// One thread makes keys while another checks signatures, and both report their progress.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[cfg(fixed)]
include!(env!("ADVISED"));
#[cfg(not(fixed))]
struct Progress {
    made: AtomicU64,
    checked: AtomicU64,
}

const ITEMS: u64 = 50_000_000;

fn scramble(mut value: u64) -> u64 {
    for _ in 0..2 {
        value = (value ^ (value >> 31)).wrapping_mul(0x94d0_49bb_1331_11eb);
    }
    value
}

#[inline(never)]
fn make_keys(progress: &Progress) -> u64 {
    (0..ITEMS).fold(1, |key, item| {
        progress.made.fetch_add(1, Relaxed);
        scramble(key ^ item)
    })
}

#[inline(never)]
fn check_signatures(progress: &Progress) -> u64 {
    (0..ITEMS).fold(2, |digest, item| {
        progress.checked.fetch_add(1, Relaxed);
        scramble(digest.wrapping_add(item))
    })
}

fn main() {
    let progress = Box::new(Progress {
        made: AtomicU64::new(0),
        #[cfg(fixed)]
        _pad1: [0; 56],
        checked: AtomicU64::new(0),
    });
    let checksum = std::thread::scope(|scope| {
        let keys = scope.spawn(|| make_keys(&progress));
        check_signatures(&progress) ^ keys.join().unwrap()
    });
    println!("{}", checksum ^ progress.made.load(Relaxed));
}
