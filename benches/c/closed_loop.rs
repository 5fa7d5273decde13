//! A warm step of the `mpc` example's controller, from Rust and from C, on one thread.
//!
//! ```text
//! cargo bench --bench c
//! ```
//!
//! It compiles `closed_loop.c` with `cc` against the shared library. The two take turns on the same
//! recorded steps, so that a change in the machine's load affects both.

#[allow(dead_code)]
#[path = "../../examples/mpc/plant.rs"]
mod plant;

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use plant::{PERIOD, Plant};
use qp::{Problem, Settings, Solver, Status};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const TURNS: usize = 41;
/// The periods in a turn, of which the fastest counts.
const PERIODS: usize = 20;

/// The problems of the second period, by which time the motion repeats.
fn record() -> Result<Vec<Problem>> {
    let (mut plant, mut steps) = (Plant::at_rest(), Vec::new());
    for _ in 0..2 * PERIOD {
        let problem = plant.problem()?;
        plant.advance(&problem.solve(&Settings::default())?.x);
        steps.push(problem);
    }
    Ok(steps.split_off(PERIOD))
}

/// The changing vectors of each step, one step after another: q, l and u.
fn vectors(steps: &[Problem]) -> Vec<f64> {
    let parts = steps.iter().flat_map(|p| [p.linear_cost(), p.row_limits().0, p.row_limits().1]);
    parts.flatten().copied().collect()
}

/// The file that `closed_loop.c` reads.
fn write(path: &Path, first: &Problem, vectors: &[f64]) -> Result<()> {
    let sizes = [first.num_variables(), first.num_rows(), PERIOD, PERIODS].map(|size| size as f64);
    let (p, (lb, ub)) = (first.hessian().as_matrix().ok_or("P is not stored")?, first.bounds());
    let numbers = [&sizes, p.values(), first.rows().values(), lb, ub, vectors].concat();
    Ok(std::fs::write(path, Vec::from_iter(numbers.iter().flat_map(|x| x.to_ne_bytes())))?)
}

/// The seconds of a step in the fastest period, and the sum of all first forces' magnitudes.
fn in_rust(first: &Problem, vectors: &[f64]) -> Result<[f64; 2]> {
    let (n, m) = (first.num_variables(), first.num_rows());
    let mut solver = Solver::new(first.clone(), Settings::default().threads(1))?;
    let (mut fastest, mut sum) = (f64::INFINITY, 0.0);
    for _ in 0..PERIODS {
        let start = Instant::now();
        for step in vectors.chunks(n + 2 * m) {
            solver.set_linear_cost(&step[..n])?;
            solver.set_row_limits(&step[n..n + m], &step[n + m..])?;
            let solution = solver.solve()?;
            assert_eq!(solution.status, Status::Optimal);
            sum += solution.x[0].abs();
        }
        fastest = fastest.min(start.elapsed().as_secs_f64());
    }
    Ok([fastest / PERIOD as f64, sum])
}

fn in_c(program: &Path, file: &Path) -> Result<[f64; 2]> {
    let output = Command::new(program).arg(file).output()?;
    let text = String::from_utf8(output.stdout)?;
    let (seconds, sum) = text.split_once(' ').ok_or(String::from_utf8(output.stderr)?)?;
    Ok([seconds.parse()?, sum.trim().parse()?])
}

fn compile(program: &Path) -> Result<()> {
    // Cargo leaves the library beside this program, without the version in its name.
    let library = std::env::current_exe()?.with_file_name("libkarush.so");
    let version = concat!(env!("CARGO_PKG_VERSION_MAJOR"), ".", env!("CARGO_PKG_VERSION_MINOR"));
    let copy = program.with_file_name(format!("libkarush.so.{version}"));
    std::fs::copy(library, &copy)?;
    let mut cc = Command::new("cc");
    cc.current_dir(env!("CARGO_MANIFEST_DIR"));
    cc.args(["-O2", "-Iinclude", "../../benches/c/closed_loop.c", "-Wl,-rpath,$ORIGIN"]);
    if cc.arg(copy).arg("-o").arg(program).status()?.success() {
        Ok(())
    } else {
        Err("closed_loop.c did not compile".into())
    }
}

fn main() -> Result<()> {
    if !cfg!(target_os = "linux") {
        println!("The comparison with C runs only on Linux.");
        return Ok(());
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let (program, file) = (folder.join("closed-loop"), folder.join("closed-loop.bin"));
    let steps = record()?;
    let (first, vectors) = (&steps[0], vectors(&steps));
    write(&file, first, &vectors)?;
    compile(&program)?;

    let mut turns = Vec::new();
    for _ in 0..TURNS {
        let ([rust, sum], [c, sum_in_c]) = (in_rust(first, &vectors)?, in_c(&program, &file)?);
        assert!((sum - sum_in_c).abs() <= 1e-9 * sum, "the forces differ: {sum}, {sum_in_c}");
        turns.push([1e6 * rust, 1e6 * c, c / rust]);
    }
    println!("{:12}{:>8}   quartiles", "", "median");
    for (k, name) in ["Rust, µs", "C, µs", "C over Rust"].into_iter().enumerate() {
        turns.sort_by(|a, b| a[k].total_cmp(&b[k]));
        let [low, median, high] = [1, 2, 3].map(|quarter| turns[quarter * TURNS / 4][k]);
        println!("{name:12}{median:8.3}   {low:.3} to {high:.3}");
    }
    Ok(())
}
