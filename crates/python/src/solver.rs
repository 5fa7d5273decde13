//! Quadratic programs in the form that qpsolvers uses: Gx ≤ h, Ax = b and lb ≤ x ≤ ub.
//!
//! The library has one matrix of rows. Here it holds the rows of G, then those of A.

use std::ops::ControlFlow;
use std::time::Duration;

use numpy::{PyArray1, PyReadonlyArray1, ToPyArray};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use qp::{Activity, Hessian, Problem, ProblemBuilder, Progress, Settings, Solution};

use crate::arrays::{Matrix, Vector};
use crate::error::{Error, Result, invalid};
use crate::options::Options;
use crate::threads;

/// Fewer variables and rows than this do not repay starting another thread.
const SIZE_PER_THREAD: usize = 200;
/// Python knows an activity by its position here.
const ACTIVITIES: [Activity; 4] =
    [Activity::Inactive, Activity::Lower, Activity::Upper, Activity::Both];

type Codes<'py> = PyReadonlyArray1<'py, u8>;

/// P, q, G, h, A, b, lb and ub.
#[derive(FromPyObject)]
pub struct Arrays<'py>(
    Matrix<'py>,
    Vector<'py>,
    Option<Matrix<'py>>,
    Vector<'py>,
    Option<Matrix<'py>>,
    Vector<'py>,
    Vector<'py>,
    Vector<'py>,
);

impl Arrays<'_> {
    /// The problem, and how many of its rows are G's.
    fn to_problem(&self) -> Result<(Problem, usize)> {
        let Self(p, q, g, h, a, b, lb, ub) = self;
        let builder = Problem::builder(p.to_qp()?, q.as_slice()?);
        let builder = builder.bounds(lb.as_slice()?, ub.as_slice()?);
        let (n, h) = (q.as_slice()?.len(), h.as_slice()?);
        Ok((with_rows(builder, n, (g, h), (a, b.as_slice()?))?, h.len()))
    }
}

type Block<'a, 'py> = (&'a Option<Matrix<'py>>, &'a [f64]);

fn with_rows(
    mut builder: ProblemBuilder,
    n: usize,
    (g, h): Block,
    (a, b): Block,
) -> Result<Problem> {
    let shape = |matrix: &Option<Matrix>| matrix.as_ref().map_or((0, n), Matrix::shape);
    check_size("the number of rows of G, one for each entry of h,", h.len(), shape(g).0)?;
    check_size("the number of rows of A, one for each entry of b,", b.len(), shape(a).0)?;
    check_size("the number of columns of G", n, shape(g).1)?;
    if let Some(g) = g {
        builder = builder.at_most(g.to_qp()?, h);
    }
    if let Some(a) = a {
        builder = builder.equalities(a.to_qp()?, b);
    }
    builder.build().map_err(|error| in_blocks(error, h.len()))
}

fn check_size(what: &'static str, expected: usize, found: usize) -> Result<()> {
    if expected == found {
        Ok(())
    } else {
        Err(qp::Error::WrongSize { what, expected, found }.into())
    }
}

/// Restates a fault in the stacked rows as one in G, h, A or b.
fn in_blocks(mut error: qp::Error, inequalities: usize) -> Error {
    if let qp::Error::InvalidEntry { what: what @ ("A" | "l" | "u"), index, .. } = &mut error {
        let names = if *what == "A" { ["G", "A"] } else { ["h", "b"] };
        let equality = index[0] >= inequalities;
        *what = names[usize::from(equality)];
        index[0] -= if equality { inequalities } else { 0 };
    }
    error.into()
}

/// The settings for this problem, and the number of threads in them.
fn settings(given: &Bound<PyDict>, problem: &Problem) -> Result<(Settings, usize)> {
    let options = Options::new(given)?;
    let useful = (problem.num_variables() + problem.num_rows()) / SIZE_PER_THREAD;
    let threads = threads::count(options.optional("threads")?).min(useful).max(1);
    let mut settings = Settings::default().backend(options.backend()?).threads(threads);
    settings = options.apply(settings, "eps_abs", Settings::eps_abs)?;
    settings = options.apply(settings, "eps_rel", Settings::eps_rel)?;
    settings = options.apply(settings, "violation_tolerance", Settings::violation_tolerance)?;
    settings = options.apply(settings, "max_iterations", Settings::max_iterations)?;
    settings =
        options.apply(settings, "memory_limit", |s, bytes: f64| s.memory_limit(bytes as u64))?;
    settings = options.apply(settings, "assume_convex", Settings::assume_convex)?;
    if let Some(seconds) = options.optional::<f64>("time_limit")? {
        if !(seconds >= 0.0) {
            return Err(invalid(format!("time_limit must be zero or more, not {seconds}")));
        }
        let limit = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
        settings = settings.time_limit(limit);
    }
    options.refuse_the_rest()?;
    Ok((settings, threads))
}

type Callback<'a> = &'a (dyn Fn(&Progress) -> ControlFlow<()> + Sync);

/// With one thread the solve stays on the caller's, since a hand-over outlasts a small solve.
fn run<S: Send>(
    py: Python,
    threads: usize,
    solve: impl FnOnce(Callback) -> std::result::Result<S, qp::Error> + Send,
) -> Result<S> {
    threads::released(py, |signals| {
        let work = || solve(&|_| signals.poll());
        Ok(if threads == 1 { work() } else { signals.in_pool(threads, work)? }?)
    })
}

#[pyfunction]
pub fn solve_qp<'py>(problem: Arrays, settings: &Bound<'py, PyDict>) -> Result<Outcome<'py>> {
    let (py, (problem, _)) = (settings.py(), problem.to_problem()?);
    let (settings, threads) = self::settings(settings, &problem)?;
    let solution = run(py, threads, |callback| problem.solve_with(&settings, callback))?;
    Ok(Outcome::new(py, &solution))
}

#[pyclass(module = "karush._karush")]
pub struct Solver {
    solver: qp::Solver,
    inequalities: usize,
    threads: usize,
}

#[pymethods]
impl Solver {
    #[new]
    fn new(problem: Arrays, settings: &Bound<PyDict>) -> Result<Self> {
        let (problem, inequalities) = problem.to_problem()?;
        let (settings, threads) = self::settings(settings, &problem)?;
        Ok(Self { solver: qp::Solver::new(problem, settings)?, inequalities, threads })
    }

    fn solve<'py>(&mut self, py: Python<'py>) -> Result<Outcome<'py>> {
        let solver = &mut self.solver;
        Ok(Outcome::new(py, run(py, self.threads, |callback| solver.solve_with(callback))?))
    }

    fn set_settings(&mut self, settings: &Bound<PyDict>) -> Result<()> {
        let (settings, threads) = self::settings(settings, self.solver.problem())?;
        self.solver.set_settings(settings)?;
        self.threads = threads;
        Ok(())
    }

    fn set_hessian(&mut self, py: Python, p: Matrix) -> Result<()> {
        let p = p.to_qp()?;
        run(py, self.threads, |_| self.solver.set_hessian(p))
    }

    fn set_linear_cost(&mut self, q: Vector) -> Result<()> {
        Ok(self.solver.set_linear_cost(q.as_slice()?)?)
    }

    fn set_rows(&mut self, g: Option<Matrix>, a: Option<Matrix>) -> Result<()> {
        let problem = self.solver.problem();
        let (n, (h, b)) = (problem.num_variables(), self.limits());
        let builder = Problem::builder(Hessian::zero(n), problem.linear_cost());
        let stacked = with_rows(builder, n, (&g, h), (&a, b))?;
        Ok(self.solver.set_rows(stacked.rows().clone())?)
    }

    fn set_row_limits(&mut self, h: Option<Vector>, b: Option<Vector>) -> Result<()> {
        let (old_h, old_b) = self.limits();
        let h = updated("the length of h", old_h, h)?;
        let b = updated("the length of b", old_b, b)?;
        let lower = [&vec![f64::NEG_INFINITY; h.len()][..], &b].concat();
        let outcome = self.solver.set_row_limits(&lower, &[h, b].concat());
        outcome.map_err(|error| in_blocks(error, self.inequalities))
    }

    fn set_bounds(&mut self, lb: Option<Vector>, ub: Option<Vector>) -> Result<()> {
        let (old_lb, old_ub) = self.solver.problem().bounds();
        let lb = updated("the length of lb", old_lb, lb)?;
        let ub = updated("the length of ub", old_ub, ub)?;
        Ok(self.solver.set_bounds(&lb, &ub)?)
    }

    fn start_from_point(&mut self, x: Vector) -> Result<()> {
        Ok(self.solver.start_from_point(x.as_slice()?)?)
    }

    fn start_from_active_set(&mut self, rows: Codes, bounds: Codes) -> Result<()> {
        Ok(self.solver.start_from_active_set(&activities(rows)?, &activities(bounds)?)?)
    }

    fn start_cold(&mut self) {
        self.solver.start_cold();
    }
}

impl Solver {
    /// h and b.
    fn limits(&self) -> (&[f64], &[f64]) {
        self.solver.problem().row_limits().1.split_at(self.inequalities)
    }
}

fn updated(what: &'static str, old: &[f64], new: Option<Vector>) -> Result<Vec<f64>> {
    let new = new.as_ref().map_or(Ok(old), |new| new.as_slice())?;
    check_size(what, old.len(), new.len())?;
    Ok(new.to_vec())
}

fn activities(codes: Codes) -> Result<Vec<Activity>> {
    let activity = |&code: &u8| ACTIVITIES.get(usize::from(code)).copied();
    let activities = codes.as_array().iter().map(activity).collect::<Option<_>>();
    activities.ok_or_else(|| invalid("an activity must be 'inactive', 'lower', 'upper' or 'both'"))
}

/// A [`Solution`] as a dictionary.
#[derive(IntoPyObject)]
pub struct Outcome<'py> {
    status: &'static str,
    x: Bound<'py, PyArray1<f64>>,
    y: Bound<'py, PyArray1<f64>>,
    z: Bound<'py, PyArray1<f64>>,
    objective: f64,
    residuals: (f64, f64, f64),
    active_rows: Bound<'py, PyArray1<u8>>,
    active_bounds: Bound<'py, PyArray1<u8>>,
    convexity_checked: bool,
    backend: &'static str,
    iterations: usize,
    seconds: f64,
}

impl<'py> Outcome<'py> {
    fn new(py: Python<'py>, solution: &Solution) -> Self {
        let code = |activity: &Activity| {
            ACTIVITIES.iter().take_while(|&other| other != activity).count() as u8
        };
        Self {
            status: solution.status.name(),
            x: solution.x.to_pyarray(py),
            y: solution.y.to_pyarray(py),
            z: solution.z.to_pyarray(py),
            objective: solution.objective,
            residuals: (solution.residuals.primal, solution.residuals.dual, solution.residuals.gap),
            active_rows: PyArray1::from_iter(py, solution.active_rows.iter().map(code)),
            active_bounds: PyArray1::from_iter(py, solution.active_bounds.iter().map(code)),
            convexity_checked: solution.convexity_checked,
            backend: solution.backend.name(),
            iterations: solution.iterations,
            seconds: solution.time.as_secs_f64(),
        }
    }
}
