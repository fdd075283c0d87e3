// Renders each song of an album into a mix buffer, and measures its loudness.

const SAMPLES: usize = 9_600_000;
const SONGS: u32 = 36;
const NOTE: usize = 12_000;

#[inline(never)]
fn add_voice(mix: &mut [f32], song: u32) {
    let mut phase = 0u32;
    for (number, note) in mix.chunks_mut(NOTE).enumerate() {
        let step = 9_000_000 + (number as u32 * 7 + song) % 24 * 1_100_000;
        for sample in note {
            phase = phase.wrapping_add(step);
            *sample = phase as i32 as f32 / 2_147_483_648.0;
        }
    }
}

#[inline(never)]
fn low_pass(mix: &mut [f32]) {
    let mut level = 0.0;
    for sample in mix {
        level = level * 0.9 + *sample * 0.1;
        *sample = level;
    }
}

#[inline(never)]
fn loudness(mix: &[f32]) -> u64 {
    mix.iter().map(|&sample| (sample * sample) as f64).sum::<f64>() as u64
}

fn main() {
    let mut checksum = 0u64;
    #[cfg(fixed)]
    let mut mix = vec![0.0; SAMPLES];
    for song in 0..SONGS {
        #[cfg(not(fixed))]
        let mut mix = vec![0.0; SAMPLES];
        add_voice(&mut mix, song);
        low_pass(&mut mix);
        checksum = checksum.wrapping_mul(131).wrapping_add(loudness(&mix));
    }
    println!("{checksum}");
}
