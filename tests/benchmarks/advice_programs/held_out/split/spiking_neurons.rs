// Drives a layer of leaky neurons with a chaotic signal, and counts their spikes.

#![allow(dead_code)]

#[cfg(fixed)]
include!(env!("ADVISED"));

#[cfg(not(fixed))]
struct Neuron {
    position: [f64; 3],
    potential: i32,
    dendrites: [u32; 20],
    threshold: i32,
    label: u64,
    gain: i32,
}

const NEURONS: u32 = 420_000;
const TICKS: usize = 200;

fn stimulus([x, y, z]: &mut [f64; 3]) -> i32 {
    for _ in 0..900_000 {
        let slope = (10.0 * (*y - *x), *x * (28.0 - *z) - *y, *x * *y - 2.5 * *z);
        *x += 1e-4 * slope.0;
        *y += 1e-4 * slope.1;
        *z += 1e-4 * slope.2;
    }
    *z as i32
}

fn tick(layer: &mut [Neuron], current: i32) -> u64 {
    let mut spikes = 0;
    for neuron in layer {
        neuron.potential += neuron.gain * current - (neuron.potential >> 5);
        if neuron.potential > neuron.threshold {
            neuron.potential = 0;
            spikes += 1;
        }
    }
    spikes
}

fn main() {
    let mut layer = Vec::with_capacity(NEURONS as usize);
    #[cfg(fixed)]
    let mut anatomy = Vec::with_capacity(NEURONS as usize);
    for number in 0..NEURONS {
        let (gain, threshold) = (20 + (number / 4000) as i32, 14_000 + (number % 61) as i32);
        let (position, dendrites) = ([f64::from(number); 3], [number / 2; 20]);
        let label = u64::from(number) * 977;
        #[cfg(not(fixed))]
        layer.push(Neuron { position, potential: 0, dendrites, threshold, label, gain });
        #[cfg(fixed)]
        {
            layer.push(Neuron { potential: 0, threshold, gain });
            anatomy.push(NeuronCold { position, dendrites, label });
        }
    }
    let mut signal = [1.0; 3];
    let spikes: u64 = (0..TICKS).map(|_| tick(&mut layer, stimulus(&mut signal))).sum();
    #[cfg(not(fixed))]
    let anatomy = &layer;
    println!("{}", spikes + anatomy[spikes as usize % anatomy.len()].label);
}
