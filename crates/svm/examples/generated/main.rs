//! Trains generated SVMs of all five types, and judges each outcome in double-double arithmetic.
//!
//! ```sh
//! cargo run --release --example generated -- COUNT [FIRST_SEED]
//! ```

mod cases;
mod extended;
mod judge;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use judge::Judgement;

fn main() -> ExitCode {
    let number = |at, default| std::env::args().nth(at).map_or(Ok(default), |text| text.parse());
    let (Ok(count), Ok(first)) = (number(1, 1000_u64), number(2, 0)) else {
        eprintln!("usage: generated COUNT [FIRST_SEED]");
        return ExitCode::FAILURE;
    };
    let (mut tally, mut slowest) = (BTreeMap::new(), (Duration::ZERO, first));
    for seed in first..first.saturating_add(count) {
        let (case, started) = (cases::generate(seed), Instant::now());
        // SMO can take minutes on unscaled features. That counts as a refusal.
        let outcome = case.train(Duration::from_secs(10));
        slowest = slowest.max((started.elapsed(), seed));
        let judgement = judge::judge(&case, &outcome);
        let column = match judgement {
            Judgement::Right => 0,
            Judgement::UnsuitableNu => 1,
            Judgement::Refused(_) => 2,
            Judgement::False(_) => 3,
        };
        if column >= 2 {
            println!("seed {seed}, {case}: {judgement:?}");
        }
        tally.entry(case.family).or_insert([0; 4])[column] += 1;
    }
    println!("{:20}{:>8}{:>14}{:>8}{:>8}", "", "right", "unsuitable nu", "refused", "false");
    for (family, [right, nu, refused, wrong]) in &tally {
        println!("{:20}{right:8}{nu:14}{refused:8}{wrong:8}", format!("{family:?}"));
    }
    println!("the slowest, seed {}, took {:.2?}", slowest.1, slowest.0);
    ExitCode::from(u8::from(tally.values().any(|counts| counts[3] > 0)))
}
