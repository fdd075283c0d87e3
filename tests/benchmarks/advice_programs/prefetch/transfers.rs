// Settles transfers between accounts that are picked at random.

#![allow(dead_code)]

struct Account {
    balance: u64,
    holder: [u8; 64],
    address: [u8; 96],
    opened: u64,
    branch: u32,
    transfers: u32,
}

const ACCOUNTS: usize = 500_000;
const TRANSFERS: u64 = 20_000_000;

fn mix(value: u64) -> u64 {
    let value = (value ^ value >> 31).wrapping_mul(0x9e3779b97f4a7c15);
    value ^ value >> 29
}

fn fee_for(amount: u64) -> u64 {
    (0..4).fold(amount, |state, rule| mix(state + rule)) % 4
}

fn parties(transfer: u64) -> [usize; 2] {
    let order = mix(mix(transfer));
    [(order >> 32) as usize % ACCOUNTS, order as u32 as usize % ACCOUNTS]
}

#[inline(never)]
fn settle(accounts: &mut [Account]) -> u64 {
    let mut fees = 0;
    for transfer in 0..TRANSFERS {
        #[cfg(fixed)]
        for party in parties(transfer + 16) {
            use std::arch::x86_64::{_mm_prefetch, _MM_HINT_T0};
            let next: *const u64 = &accounts[party].balance;
            unsafe { _mm_prefetch::<_MM_HINT_T0>(next.cast::<i8>()) };
            unsafe { _mm_prefetch::<_MM_HINT_T0>(next.cast::<i8>().wrapping_add(23)) };
        }
        let [payer, payee] = parties(transfer);
        let from = &mut accounts[payer];
        let amount = from.balance / 8;
        // Only an odd amount is charged.
        let fee = if amount % 2 == 1 { fee_for(amount).min(amount) } else { 0 };
        from.balance -= amount;
        from.transfers += 1;
        accounts[payee].balance += amount - fee;
        fees += fee;
    }
    fees
}

fn main() {
    let balance_of = |index: usize| 100_000 + mix(index as u64) % 100_000;
    let mut accounts: Vec<Account> = (0..ACCOUNTS)
        .map(|index| Account {
            balance: balance_of(index),
            holder: [b'h'; 64],
            address: [b'a'; 96],
            opened: index as u64,
            branch: index as u32 % 40,
            transfers: 0,
        })
        .collect();

    let fees = settle(&mut accounts);
    let audited = fees as usize % ACCOUNTS;
    println!("{}", fees + accounts[audited].transfers as u64 + accounts[audited].opened);
}
