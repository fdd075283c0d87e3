// Checks the tickets shown at a railway's gates, and audits the takings after each shift.

const TICKETS: usize = 5_000_000;
const SCANS: usize = 400_000;
const SHIFTS: u64 = 13;

fn check_digit(mut serial: u64) -> u64 {
    let mut sum = 0;
    for _ in 0..10 {
        let doubled = serial / 10 % 10 * 2;
        sum += serial % 10 + doubled / 10 + doubled % 10;
        serial /= 100;
    }
    sum % 10
}

fn takings(serials: &[u64], scans: &[u32]) -> u64 {
    let mut fares = 0;
    for scan in 0..scans.len() {
        #[cfg(fixed)]
        if let Some(&later) = scans.get(scan + 16) {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            unsafe { _mm_prefetch(serials.as_ptr().add(later as usize).cast(), _MM_HINT_T0) };
        }
        let serial = serials[scans[scan] as usize];
        fares += (150 + serial % 512) * check_digit(serial);
    }
    fares
}

fn audit_code(amount: u64) -> u64 {
    (0..14_000_000).fold(amount, |code, round| (code * 48271 + round) % 2147483647)
}

fn main() {
    let mut seed = 88172645463325252u64;
    let mut draw = || {
        seed ^= seed << 13;
        seed ^= seed >> 7;
        seed ^= seed << 17;
        seed
    };
    let serials: Vec<u64> = (0..TICKETS).map(|_| draw()).collect();
    let mut scans = vec![0; SCANS];
    let mut checksum = 0;
    for shift in 1..=SHIFTS {
        scans.fill_with(|| (draw() % TICKETS as u64) as u32);
        checksum += shift * audit_code(takings(&serials, &scans));
    }
    println!("{checksum}");
}
