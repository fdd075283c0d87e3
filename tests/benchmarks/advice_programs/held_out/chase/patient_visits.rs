// Files hospital visits under their patients as they arrive, then rates each patient's history.

#[cfg(not(fixed))]
struct Visit {
    severity: u64,
    earlier: History,
}
#[cfg(not(fixed))]
type History = Option<Box<Visit>>;
#[cfg(fixed)]
type History = Vec<u64>;

const PATIENTS: u64 = 5000;
const VISITS: u64 = 1_000_000;
const MODELS: u64 = 7;

fn mix(value: u64) -> u64 {
    let value = (value ^ (value >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93);
    value ^ (value >> 29)
}

fn file(history: &mut History, severity: u64) {
    #[cfg(not(fixed))]
    {
        *history = Some(Box::new(Visit { severity, earlier: history.take() }));
    }
    #[cfg(fixed)]
    history.push(severity);
}

#[inline(never)]
fn risk(history: &History, model: u64) -> u64 {
    #[cfg(not(fixed))]
    let visits = std::iter::successors(history.as_deref(), |visit| visit.earlier.as_deref()).map(|visit| visit.severity);
    #[cfg(fixed)]
    let visits = history.iter().rev().copied();
    visits.fold(model, |risk, severity| (0..24).fold(risk ^ severity, |state, _| mix(state)))
}

fn main() {
    let mut histories: Vec<History> = (0..PATIENTS).map(|_| History::default()).collect();
    for visit in 0..VISITS {
        let bits = mix(mix(visit));
        file(&mut histories[(bits % PATIENTS) as usize], bits >> 56);
    }
    let mut digest = 0;
    for model in 0..MODELS {
        digest = histories.iter().fold(digest, |digest, history| mix(digest ^ risk(history, model)));
    }
    println!("{digest}");
}
