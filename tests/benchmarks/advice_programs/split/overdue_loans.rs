// Counts a library's overdue loans, day after day.

#![allow(dead_code)]

#[cfg(fixed)]
include!(env!("ADVISED"));

#[cfg(not(fixed))]
struct Loan {
    title: [u8; 48],
    reader: u64,
    shelf: u64,
    due_day: u32,
    fine: u32,
}

const LOANS: usize = 1_500_000;
const DAYS: u32 = 160;

fn mix(value: u64) -> u64 {
    let value = (value ^ value >> 31).wrapping_mul(0x9e3779b97f4a7c15);
    value ^ value >> 29
}

#[inline(never)]
fn fines_on(loans: &[Loan], day: u32) -> u64 {
    loans.iter().map(|loan| u64::from(loan.due_day < day) * u64::from(loan.fine)).sum()
}

fn main() {
    let due_day = |index: usize| mix(index as u64) as u32 % DAYS;
    let fine = |index: usize| index as u32 % 7;
    #[cfg(not(fixed))]
    let loans: Vec<Loan> = (0..LOANS)
        .map(|index| Loan {
            title: [b't'; 48],
            reader: index as u64,
            shelf: 1,
            due_day: due_day(index),
            fine: fine(index),
        })
        .collect();
    #[cfg(not(fixed))]
    let details = &loans;
    #[cfg(fixed)]
    let loans: Vec<Loan> =
        (0..LOANS).map(|index| Loan { due_day: due_day(index), fine: fine(index) }).collect();
    #[cfg(fixed)]
    let details: Vec<LoanCold> =
        (0..LOANS).map(|index| LoanCold { title: [b't'; 48], reader: index as u64, shelf: 1 }).collect();

    let mut checksum = 0;
    for day in 0..DAYS {
        checksum += fines_on(&loans, day);
        for _ in 0..1_500_000 {
            checksum = mix(checksum + 1) >> 1;
        }
    }
    println!("{}", checksum + details[checksum as usize % LOANS].reader);
}
