//! Settings by name.

use std::mem::MaybeUninit;
use std::time::Duration;

use qp::Settings;

use crate::error::*;
use crate::pointers::{karush_solver, karush_string};
use crate::solver::State;

fn unknown(name: &str, kind: &str, known: &str) -> Fault {
    let message = format_args!("no setting named {name:?} takes {kind}; those that do: {known}");
    Fault::new(KARUSH_ERROR_SETTING, message)
}

fn with_number(settings: Settings, name: &str, value: f64) -> Result<Settings> {
    let require = |is_met: bool, what: &str| match is_met {
        true => Ok(value),
        false => {
            Err(Fault::new(KARUSH_ERROR_SETTING, format!("{name} must be {what}, not {value}")))
        }
    };
    // Casts saturate, so infinity is the largest count.
    let count = || require(value >= 0.0 && value.floor() == value, "whole and not negative");
    let switch = || require(value == 0.0 || value == 1.0, "0 or 1").map(|value| value == 1.0);
    Ok(match name {
        "eps_abs" => settings.eps_abs(value),
        "eps_rel" => settings.eps_rel(value),
        "violation_tolerance" => settings.violation_tolerance(value),
        "gap_tolerance" => settings.gap_tolerance(value),
        "max_iterations" => settings.max_iterations(count()? as usize),
        "time_limit" => {
            let seconds = require(value >= 0.0, "zero or more")?;
            settings.time_limit(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
        }
        "memory_limit" => settings.memory_limit(count()? as u64),
        "threads" => settings.threads(count()? as usize),
        "assume_convex" => settings.assume_convex(switch()?),
        "shrinking" => settings.shrinking(switch()?),
        _ => {
            let known = "eps_abs, eps_rel, violation_tolerance, gap_tolerance, max_iterations, \
                         time_limit, memory_limit, threads, assume_convex, shrinking";
            return Err(unknown(name, "a number", known));
        }
    })
}

/// Changes a setting that is a number. The defaults give the right answer in any units.
///
///     eps_abs, eps_rel     Replace the default test by absolute and relative tolerances on the
///                          residuals. If only one is set, the other is zero.
///     violation_tolerance  Replaces it by LIBSVM's test, for decomposition.
///     gap_tolerance        Adds a bound on the relative duality gap to that test.
///     max_iterations       By default, each back end has a generous cap of its own.
///     time_limit           In seconds. The default is none.
///     memory_limit         The most bytes for a factorisation. The default is 8e9.
///     threads              The most threads for a large factorisation. 1 keeps a solve on the
///                          caller's thread, and 0, the default, allows one for each core.
///     assume_convex        1 skips the check of P. Optimal then means a KKT point.
///     shrinking            0 stops decomposition from setting variables aside.
#[unsafe(no_mangle)]
pub extern "C" fn karush_solver_set_number(
    solver: karush_solver,
    name: karush_string,
    value: f64,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    solver.call(error, |State { solver, .. }| {
        let settings = with_number(solver.settings().clone(), name.read("the name")?, value)?;
        Ok(solver.set_settings(settings)?)
    })
}

/// Changes a setting that is text.
///
///     backend  "auto", which is the default, "interior-point", "active-set", "decomposition" or
///              "conjugate-gradient". The one that is named runs, or the solve says why it cannot.
#[unsafe(no_mangle)]
pub extern "C" fn karush_solver_set_text(
    solver: karush_solver,
    name: karush_string,
    value: karush_string,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    solver.call(error, |State { solver, .. }| {
        let settings = match name.read("the name")? {
            "backend" => solver.settings().clone().backend(value.read("the value")?.parse()?),
            name => return Err(unknown(name, "text", "backend")),
        };
        Ok(solver.set_settings(settings)?)
    })
}

/// Returns every setting to its default. The cutoff stays.
#[unsafe(no_mangle)]
pub extern "C" fn karush_solver_reset_settings(
    solver: karush_solver,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    solver.call(error, |state| Ok(state.solver.set_settings(Settings::default())?))
}

/// Lets later solves end as KARUSH_CUTOFF once no feasible point can have a smaller objective than
/// this. A solve that finds the optimum first still returns it. Infinity switches it off.
#[unsafe(no_mangle)]
pub extern "C" fn karush_solver_set_cutoff(
    solver: karush_solver,
    objective: f64,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    solver.call(error, |state| Ok(state.solver.set_cutoff(objective)?))
}
