// Plays a game against itself, with a large table of the positions that it has met.

const POSITIONS: usize = 1 << 26;
const MOVES: u64 = 28_000_000;

fn mix(value: u64) -> u64 {
    let value = (value ^ value >> 31).wrapping_mul(0x9e3779b97f4a7c15);
    value ^ value >> 29
}

fn empty_table() -> Vec<u32> {
    let mut data: Vec<u32> = Vec::with_capacity(POSITIONS);
    #[cfg(fixed)]
    {
        let bytes = POSITIONS * size_of::<u32>();
        unsafe extern "C" {
            fn madvise(start: usize, bytes: usize, advice: i32) -> i32;
        }
        unsafe { madvise(data.as_ptr() as usize & !4095, bytes, 14) }; // MADV_HUGEPAGE
    }
    data.resize(POSITIONS, u32::MAX);
    data
}

fn main() {
    let mut scores = empty_table();
    let mut position = 1u64;
    for turn in 0..MOVES {
        let slot = &mut scores[position as usize % POSITIONS];
        position = mix(position ^ u64::from(*slot));
        *slot = position as u32;
        for _ in 0..12 {
            position = mix(position.wrapping_add(turn));
        }
    }
    println!("{position}");
}
