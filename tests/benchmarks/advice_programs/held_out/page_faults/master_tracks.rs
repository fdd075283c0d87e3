// Synthesises the tracks of an album, adds an echo to each, and measures its loudness.

const SAMPLES: usize = 5_000_000;
const ECHO: usize = 12_000;
const TRACKS: u32 = 30;

#[inline(never)]
fn synthesise(samples: &mut Vec<f64>, pitch: f64) {
    let (sine, cosine) = pitch.sin_cos();
    let mut phase = (1.0, 0.0);
    samples.extend((0..SAMPLES).map(|_| {
        phase = (phase.0 * cosine - phase.1 * sine, phase.0 * sine + phase.1 * cosine);
        phase.1 / (1.0 + phase.1.abs())
    }));
}

#[inline(never)]
fn add_echo(samples: &mut [f64]) {
    for i in ECHO..samples.len() {
        samples[i] += 0.4 * samples[i - ECHO];
    }
}

#[inline(never)]
fn loudness(samples: &[f64]) -> f64 {
    let mut envelope = 0.0;
    let mut total = 0.0;
    for sample in samples {
        envelope = 0.99 * envelope + 0.01 * sample * sample;
        total += envelope;
    }
    total
}

fn main() {
    let mut total = 0.0;
    #[cfg(fixed)]
    let mut samples = Vec::with_capacity(SAMPLES);
    for track in 1..=TRACKS {
        #[cfg(fixed)]
        samples.clear();
        #[cfg(not(fixed))]
        let mut samples = Vec::with_capacity(SAMPLES);
        synthesise(&mut samples, 0.01 * f64::from(track));
        add_echo(&mut samples);
        total += loudness(&samples);
    }
    println!("{total:.0}");
}
