// Blurs an image downwards, one column at a time, and then hashes it.

const WIDTH: usize = 5000;
const HEIGHT: usize = 4000;

fn blur_at(image: &[u32], out: &mut [u32], x: usize, y: usize) {
    let at = y * WIDTH + x;
    out[at] = (image[at - WIDTH] + 2 * image[at] + image[at + WIDTH]) / 4;
}

#[inline(never)]
fn blur(image: &[u32], out: &mut [u32]) {
    #[cfg(not(fixed))]
    for x in 0..WIDTH {
        for y in 1..HEIGHT - 1 {
            blur_at(image, out, x, y);
        }
    }
    #[cfg(fixed)]
    for y in 1..HEIGHT - 1 {
        for x in 0..WIDTH {
            blur_at(image, out, x, y);
        }
    }
}

fn main() {
    let mut image: Vec<u32> =
        (0..WIDTH * HEIGHT).map(|at| (at as u32).wrapping_mul(2654435761) >> 20).collect();
    let mut out = image.clone();
    let mut checksum = 0u64;
    for _ in 0..6 {
        blur(&image, &mut out);
        std::mem::swap(&mut image, &mut out);
        checksum = image.iter().fold(checksum, |sum, &pixel| sum.wrapping_mul(31) ^ pixel as u64);
    }
    println!("{checksum}");
}
