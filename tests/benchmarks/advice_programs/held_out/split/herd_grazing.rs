// Simulates a herd that grazes day by day, under changing weather.

#[cfg(fixed)]
include!(env!("ADVISED"));
#[cfg(not(fixed))]
#[allow(dead_code)]
struct Animal {
    tag: u64,
    pedigree: [u64; 12],
    weight: u32,
    appetite: u32,
    vaccinations: [u16; 8],
}

const ANIMALS: u64 = 600_000;
const DAYS: u64 = 230;

fn mix(value: u64) -> u64 {
    let value = (value ^ (value >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93);
    value ^ (value >> 29)
}

#[inline(never)]
fn graze(herd: &mut [Animal], grass: u32) -> u64 {
    let mut eaten = 0;
    for animal in herd {
        let meal = animal.appetite.min(grass);
        animal.weight = animal.weight - animal.weight / 64 + meal;
        eaten += u64::from(meal);
    }
    eaten
}

fn main() {
    let mut herd = Vec::with_capacity(ANIMALS as usize);
    #[cfg(fixed)]
    let mut papers = Vec::with_capacity(ANIMALS as usize);
    for tag in 0..ANIMALS {
        let (weight, appetite) = (4000, (mix(tag) % 100) as u32);
        let (pedigree, vaccinations) = ([mix(tag + 1); 12], [0; 8]);
        #[cfg(not(fixed))]
        herd.push(Animal { tag, pedigree, weight, appetite, vaccinations });
        #[cfg(fixed)]
        {
            herd.push(Animal { weight, appetite });
            papers.push(AnimalCold { tag, pedigree, vaccinations });
        }
    }
    let mut weather = 7;
    for day in 0..DAYS {
        weather = (0..200_000).fold(weather, |state, step| mix(state ^ (day + step)));
        weather ^= graze(&mut herd, (weather % 120) as u32);
    }
    let prize = (weather % ANIMALS) as usize;
    #[cfg(not(fixed))]
    let papers = &herd;
    println!("{weather} {} {}", herd[prize].weight, papers[prize].pedigree[3] ^ papers[prize].tag);
}
