// Projects the balance of many savings plans month by month, under several scenarios of interest.

const PLANS: usize = 30_000;
const MONTHS: usize = 360;
const SCENARIOS: u64 = 16;

fn next_random(state: &mut u64) -> u64 {
    *state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
    *state >> 33
}

#[inline(never)]
fn simulate_rates(state: &mut u64) -> Vec<f64> {
    let mut rate = 0.002;
    let mut month = || {
        for _ in 0..20_000 {
            let shock = (next_random(state) % 2001) as f64 - 1000.0;
            rate += 0.001 * (0.002 - rate) + shock * 1e-8;
        }
        rate
    };
    (0..MONTHS).map(|_| month()).collect()
}

#[inline(never)]
fn project(balances: &mut [f64], deposits: &[f64], rates: &[f64]) {
    #[cfg(fixed)]
    for month in 1..MONTHS {
        for plan in 0..PLANS {
            let at = month * PLANS + plan;
            balances[at] = balances[at - PLANS] * (1.0 + rates[month]) + deposits[plan];
        }
    }
    #[cfg(not(fixed))]
    for plan in 0..PLANS {
        for month in 1..MONTHS {
            let at = month * PLANS + plan;
            balances[at] = balances[at - PLANS] * (1.0 + rates[month]) + deposits[plan];
        }
    }
}

fn main() {
    let mut state = 4;
    let deposits: Vec<f64> = (0..PLANS).map(|_| (next_random(&mut state) % 500) as f64).collect();
    let mut balances = vec![100.0; PLANS * MONTHS];
    let mut checksum = 0u64;
    for _ in 0..SCENARIOS {
        let rates = simulate_rates(&mut state);
        project(&mut balances, &deposits, &rates);
        for _ in 0..1000 {
            let audited = next_random(&mut state) as usize % balances.len();
            checksum = checksum.wrapping_mul(31).wrapping_add(balances[audited] as u64);
        }
    }
    println!("{checksum}");
}
