// Estimates the area of a Julia set with two threads, which record each sample under a lock.

use std::sync::Mutex;
use std::thread;

const WORKERS: usize = 2;
const SIDE: usize = 3600;
const DEPTH: u64 = 24;
const LEDGERS: usize = if cfg!(fixed) { WORKERS } else { 1 };

#[derive(Default)]
struct Totals {
    inside: u64,
    steps: u64,
}

#[derive(Default)]
#[repr(align(128))]
struct Ledger(Mutex<Totals>);

fn steps_to_escape(mut x: f64, mut y: f64) -> u64 {
    let mut steps = 0;
    while steps < DEPTH && x * x + y * y < 4.0 {
        (x, y) = (x * x - y * y - 0.4, 2.0 * x * y + 0.3);
        steps += 1;
    }
    steps
}

fn sample_rows(first: usize, ledger: &Ledger) {
    let coordinate = |index: usize| 2.0 * index as f64 / SIDE as f64 - 1.0;
    for row in (first..SIDE).step_by(WORKERS) {
        for column in 0..SIDE {
            let steps = steps_to_escape(coordinate(column), coordinate(row));
            let mut totals = ledger.0.lock().unwrap();
            totals.inside += u64::from(steps == DEPTH);
            totals.steps += steps;
        }
    }
}

fn main() {
    let ledgers: [Ledger; LEDGERS] = Default::default();
    thread::scope(|scope| {
        for worker in 0..WORKERS {
            let ledger = &ledgers[worker % LEDGERS];
            scope.spawn(move || sample_rows(worker, ledger));
        }
    });
    let totals = ledgers.map(|ledger| ledger.0.into_inner().unwrap());
    println!("{}", totals.iter().map(|each| each.inside * 1000 + each.steps).sum::<u64>());
}
