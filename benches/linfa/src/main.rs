//! Races Karush against linfa-svm and smartcore, and prints a table. It needs Linux's `/proc`.
//!
//! Arguments choose the workloads whose names contain them. Each entrant runs in a process of its
//! own, so that its peak memory is its own and it can be stopped.

mod entrants;
mod workloads;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, error::Error, fs, io, thread};

use entrants::{ENTRANTS, Entrant};
use workloads::{Source, WORKLOADS, Workload};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// For reading the data, training and predicting together.
const LIMIT: Duration = Duration::from_secs(20);

fn main() -> Result<()> {
    let arguments = Vec::from_iter(env::args().skip(1));
    if let [flag, workload, entrant] = &arguments[..]
        && flag == "--child"
    {
        return measure(
            &WORKLOADS[workload.parse::<usize>()?],
            &ENTRANTS[entrant.parse::<usize>()?],
        );
    }
    println!("| Workload | Entrant | Training, ms | Prediction, ms | Accuracy or R² | Peak, MB |");
    println!("|---|---|---|---|---|---|");
    for (w, workload) in WORKLOADS.iter().enumerate() {
        if !arguments.is_empty() && !arguments.iter().any(|part| workload.name.contains(part)) {
            continue;
        }
        if matches!(workload.source, Source::Public(_)) && env::var_os("KARUSH_DATA").is_none() {
            eprintln!("skipping {}: KARUSH_DATA is not set", workload.name);
            continue;
        }
        for (e, entrant) in ENTRANTS.iter().enumerate() {
            println!("| {} | {} | {} |", workload.name, entrant.name, supervise(w, e)?);
        }
    }
    Ok(())
}

/// Runs one entrant on one workload in a child, and returns its cells of the table.
fn supervise(workload: usize, entrant: usize) -> Result<String> {
    let mut child = Command::new(env::current_exe()?)
        .args(["--child", &workload.to_string(), &entrant.to_string()])
        // The peers have no threads.
        .env("RAYON_NUM_THREADS", "1")
        .stdout(Stdio::piped())
        .spawn()?;
    let start = Instant::now();
    while child.try_wait()?.is_none() {
        if start.elapsed() > LIMIT {
            let peak = peak_megabytes(child.id());
            child.kill()?;
            child.wait()?;
            return Ok(format!("stopped at {LIMIT:?} | | | {:.0} by then", peak?));
        }
        thread::sleep(Duration::from_millis(20));
    }
    match child.wait()? {
        status if status.success() => Ok(io::read_to_string(child.stdout.ok_or("no output")?)?),
        status => Ok(format!("failed with {status} | | |")),
    }
}

fn measure(workload: &Workload, entrant: &Entrant) -> Result<()> {
    let (train, test) = workload.load()?;
    let outcome = (entrant.run)(workload, &train, &test.records)?;
    print!(
        "{:.3} | {:.3} | {:.4} | {:.0}",
        1e3 * outcome.training.as_secs_f64(),
        1e3 * outcome.prediction.as_secs_f64(),
        workload.score(outcome.predicted, &test)?,
        peak_megabytes(std::process::id())?,
    );
    Ok(())
}

fn peak_megabytes(process: u32) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no VmHWM")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? * 1024e-6)
}
