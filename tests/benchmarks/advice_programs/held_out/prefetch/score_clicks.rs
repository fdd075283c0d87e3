// Scores a log of clicks against a table of advert profiles.

const ADVERTS: usize = 1_500_000;
const BATCH: usize = 4096;
const BATCHES: usize = 1700;
#[cfg(fixed)]
const AHEAD: usize = 16;

#[derive(Clone, Copy)]
struct Profile {
    weights: [u32; 8],
}

fn next_random(state: &mut u64) -> u32 {
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    (*state >> 32) as u32
}

fn score(profile: &Profile, mut context: u64) -> u64 {
    for &weight in &profile.weights {
        for _ in 0..5 {
            context = (context ^ (context >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9) ^ weight as u64;
        }
    }
    context
}

#[inline(never)]
fn score_batch(profiles: &[Profile], clicks: &[u32], mut total: u64) -> u64 {
    for at in 0..clicks.len() {
        #[cfg(fixed)]
        if let Some(&later) = clicks.get(at + AHEAD) {
            use std::arch::x86_64::{_mm_prefetch, _MM_HINT_T0};
            let next = profiles.as_ptr().wrapping_add(later as usize);
            unsafe { _mm_prefetch::<_MM_HINT_T0>(next.cast::<i8>()) };
            unsafe { _mm_prefetch::<_MM_HINT_T0>(next.cast::<i8>().wrapping_add(31)) };
        }
        total = score(&profiles[clicks[at] as usize], total);
    }
    total
}

fn main() {
    let mut state = 0x2545_f491_4f6c_dd1d;
    let profiles: Vec<Profile> = (0..ADVERTS)
        .map(|_| Profile { weights: std::array::from_fn(|_| next_random(&mut state)) })
        .collect();
    let mut clicks = vec![0; BATCH];
    let mut checksum = 0;
    for _ in 0..BATCHES {
        clicks.fill_with(|| next_random(&mut state) % ADVERTS as u32);
        checksum = score_batch(&profiles, &clicks, checksum);
    }
    println!("{checksum}");
}
