// Exports each month's meter readings as a file of fixed-size records, and sums up its headers.

const METERS: usize = 300_000;
const RECORD_BYTES: usize = 256;
const MONTHS: u32 = 30;

fn advance(readings: &mut [u32], month: u32) {
    for (meter, reading) in readings.iter_mut().enumerate() {
        let mut weather = meter as u32 ^ month << 20;
        for _ in 0..30 {
            weather = weather.wrapping_mul(747796405).wrapping_add(2891336453);
            *reading += (weather ^ weather >> 9) % 23;
        }
    }
}

fn export(readings: &[u32], month: u32, file: &mut Vec<u8>) {
    let mut record = [b' '; RECORD_BYTES];
    record[..4].copy_from_slice(&month.to_le_bytes());
    for (meter, reading) in readings.iter().enumerate() {
        let start = file.len();
        file.extend_from_slice(&record);
        file[start + 4..start + 8].copy_from_slice(&reading.to_le_bytes());
        file[start + 8..start + 16].copy_from_slice(&meter.to_le_bytes());
    }
}

fn digest(file: &[u8]) -> u64 {
    let header = |record: &[u8]| u64::from_le_bytes(record[..8].try_into().unwrap());
    file.chunks(RECORD_BYTES).fold(0, |sum, record| sum.rotate_left(7) ^ header(record))
}

fn main() {
    let mut readings = vec![0; METERS];
    let mut checksum = 0u64;
    #[cfg(fixed)]
    let mut file = Vec::with_capacity(METERS * RECORD_BYTES);
    for month in 0..MONTHS {
        advance(&mut readings, month);
        #[cfg(not(fixed))]
        let mut file = Vec::with_capacity(METERS * RECORD_BYTES);
        #[cfg(fixed)]
        file.clear();
        export(&readings, month, &mut file);
        checksum = checksum.wrapping_add(digest(&file));
    }
    println!("{checksum}");
}
