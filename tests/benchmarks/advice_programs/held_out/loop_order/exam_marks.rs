// Tallies the marks of a national exam under several grading curves.

const CANDIDATES: usize = 60_000;
const QUESTIONS: usize = 360;
const CURVES: u32 = 14;

struct Marks {
    by_candidate: Vec<u16>,
}

impl Marks {
    fn collect() -> Marks {
        let mut seed = 12345u32;
        let mut mark = || {
            seed = seed.wrapping_mul(1664525).wrapping_add(1013904223);
            (seed >> 22) as u16
        };
        Marks { by_candidate: (0..CANDIDATES * QUESTIONS).map(|_| mark()).collect() }
    }

    fn get(&self, candidate: usize, question: usize) -> usize {
        usize::from(self.by_candidate[candidate * QUESTIONS + question])
    }

    fn tally(&self, curve: &[u8]) -> [u32; 256] {
        let mut grades = [0; 256];
        #[cfg(not(fixed))]
        for question in 0..QUESTIONS {
            for candidate in 0..CANDIDATES {
                grades[usize::from(curve[self.get(candidate, question)])] += 1;
            }
        }
        #[cfg(fixed)]
        for candidate in 0..CANDIDATES {
            for question in 0..QUESTIONS {
                grades[usize::from(curve[self.get(candidate, question)])] += 1;
            }
        }
        grades
    }
}

fn grading_curve(steepness: f64) -> Vec<u8> {
    let grade = |mark: u32| {
        let width = f64::from(mark) / 1024.0 / 2500.0;
        let area: f64 = (0..2500).map(|step| (-steepness * f64::from(step) * width).exp()).sum();
        (255.0 * area * width) as u8
    };
    (0..1024).map(grade).collect()
}

fn main() {
    let marks = Marks::collect();
    let mut checksum = 0u64;
    for curve in 1..=CURVES {
        for count in marks.tally(&grading_curve(0.05 * f64::from(curve))) {
            checksum = checksum.wrapping_mul(31).wrapping_add(count.into());
        }
    }
    println!("{checksum}");
}
