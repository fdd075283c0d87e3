// Drains rain down through the layers of a field's soil, storm after storm.

const LAYERS: usize = 1500;
const PLOTS: usize = 5000;
const STORMS: u64 = 32;

fn mix(value: u64) -> u64 {
    let value = (value ^ (value >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93);
    value ^ (value >> 29)
}

fn seep(moisture: &mut [u32], layer: usize, plot: usize) {
    let above = moisture[(layer - 1) * PLOTS + plot];
    let here = &mut moisture[layer * PLOTS + plot];
    *here = (*here * 3 + above) / 4 + (above & 1);
}

#[inline(never)]
fn drain(moisture: &mut [u32]) {
    #[cfg(not(fixed))]
    for plot in 0..PLOTS {
        for layer in 1..LAYERS {
            seep(moisture, layer, plot);
        }
    }
    #[cfg(fixed)]
    for layer in 1..LAYERS {
        for plot in 0..PLOTS {
            seep(moisture, layer, plot);
        }
    }
}

fn main() {
    let mut moisture: Vec<u32> = (0..LAYERS * PLOTS).map(|cell| (mix(cell as u64) % 1000) as u32).collect();
    let mut cloud = 1;
    for storm in 0..STORMS {
        for surface in &mut moisture[..PLOTS] {
            cloud = (0..3000).fold(cloud, |state, drop| mix(state ^ (storm + drop)));
            *surface = (cloud % 5000) as u32;
        }
        drain(&mut moisture);
    }
    println!("{}", moisture.iter().fold(0, |digest, &cell| mix(digest ^ u64::from(cell))));
}
