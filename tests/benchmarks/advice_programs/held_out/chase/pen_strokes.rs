// Measures the strokes of a shared drawing, whose points arrive interleaved, at each level of zoom.

const STROKES: usize = 2000;
const POINTS: usize = 800_000;
const ZOOMS: u32 = 6;

#[cfg(not(fixed))]
type Stroke = std::collections::LinkedList<(f64, f64)>;
#[cfg(fixed)]
type Stroke = Vec<(f64, f64)>;

fn next_random(state: &mut u64) -> u64 {
    *state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
    *state >> 33
}

#[inline(never)]
fn ink_length(stroke: &Stroke, zoom: f64) -> f64 {
    let mut last = (0.0, 0.0);
    let mut length = 0.0;
    for &(x, y) in stroke {
        let point = (x * zoom, y * zoom);
        length += ((point.0 - last.0).powi(2) + (point.1 - last.1).powi(2)).sqrt();
        last = point;
    }
    length
}

#[inline(never)]
fn brush_coverage(zoom: f64) -> f64 {
    let sample = |i: u32| (-(f64::from(i) * 1e-7 * zoom).powi(2)).exp();
    (0..14_000_000).map(sample).sum()
}

fn main() {
    let mut state = 8;
    let mut strokes = vec![Stroke::new(); STROKES];
    for _ in 0..POINTS {
        let stroke = next_random(&mut state) as usize % STROKES;
        let x = (next_random(&mut state) % 1920) as f64;
        let y = (next_random(&mut state) % 1080) as f64;
        #[cfg(not(fixed))]
        strokes[stroke].push_back((x, y));
        #[cfg(fixed)]
        strokes[stroke].push((x, y));
    }
    let mut total = 0.0;
    for level in 1..=ZOOMS {
        let zoom = f64::from(level) / 4.0;
        total += brush_coverage(zoom);
        total += strokes.iter().map(|stroke| ink_length(stroke, zoom)).sum::<f64>();
    }
    println!("{total:.0}");
}
