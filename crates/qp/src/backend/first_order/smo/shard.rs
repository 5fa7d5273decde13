//! One holder's part of a [sharded](super::sharded) gradient.

use std::mem::take;

use super::working_set::violators;
use crate::backend::first_order::iterate::{Extremes, Iterate};
use crate::backend::first_order::standard::StandardForm;
use crate::problem::hessian::shards::{Part, Reply, Request, Task};

/// Some variables of a problem, with their entries of its gradient. It does the [solver's](crate::shard::Shards)
/// requests.
#[derive(Debug)]
pub struct Shard {
    /// Its variables' numbers in the problem. Everything else lists them by their places here.
    variables: Vec<usize>,
    form: StandardForm,
    u: Vec<f64>,
    /// Current on the variables that are active.
    running: Vec<f64>,
    active: Vec<usize>,
    /// The gradient at the last audit, or at the origin before the first.
    audited: Vec<f64>,
}

impl Shard {
    /// A shard that has had no request yet.
    pub fn new(part: Part) -> Self {
        let Part { variables, coefficients, group, totals, divisors, linear, lower, upper, u } =
            part;
        let (count, running, audited) = (variables.len(), linear.clone(), linear.clone());
        let form = StandardForm {
            variables: count,
            coefficients,
            group,
            totals,
            divisors,
            linear,
            lower,
            upper,
        };
        Self { variables, form, u, running, active: (0..count).collect(), audited }
    }

    /// Does a request. `multiply` is given places in the list of this shard's variables, which ascend. For each,
    /// it writes that row of P times the request's [`steps`](Request::steps).
    pub fn answer(
        &mut self,
        request: &Request,
        multiply: impl FnOnce(&[usize], &mut [f64]),
    ) -> Reply {
        let Self { variables, form, u, running, active, audited } = self;
        let place = |&(i, value): &(usize, f64)| Some((variables.binary_search(&i).ok()?, value));
        let own = Vec::from_iter(request.values.iter().filter_map(place));
        let mut point = Iterate::at(form, take(u), take(running), take(active));
        let add_product = |rows: &[usize], gradient: &mut [f64]| {
            if !rows.is_empty() && !request.columns.is_empty() {
                let mut product = vec![0.0; rows.len()];
                multiply(rows, &mut product);
                let sums = rows.iter().zip(product);
                sums.for_each(|(&i, sum)| gradient[i] += sum / form.coefficient(i));
            }
        };

        let mut reply = Reply::default();
        let reported = match &request.task {
            Task::Start => {
                add_product(&point.active, &mut point.gradient);
                Vec::new()
            }
            Task::Round { extremes, shrinks, candidates } => {
                let before = Vec::from_iter(extremes.iter().copied().map(Extremes::from_ends));
                let set = || own.iter().map(|entry| entry.0);
                if *shrinks && let Some((_, unsettled)) = point.split_settled(&before) {
                    point.active = ascending(unsettled.into_iter().chain(set()));
                }
                own.iter().for_each(|&(i, value)| point.u[i] = value);
                add_product(&point.active, &mut point.gradient);

                // With its own extremes from every shard, the solver knows those of the whole gradient.
                let after = point.extremes();
                let ends = after.iter().flat_map(|group| [group.rising, group.falling]);
                let ends = ends.filter(|end| end.0.is_finite()).map(|end| end.1);
                (reply.census, reply.gap) = (point.census(), point.gap(&after));
                let chosen = violators(&point, &before, *candidates, *candidates);
                ascending(chosen.into_iter().flatten().chain(ends).chain(set()))
            }
            Task::Audit => {
                own.iter().for_each(|&(i, value)| point.u[i] = value);
                point.active = (0..variables.len()).collect();
                add_product(&point.active, audited);
                point.gradient.copy_from_slice(audited);
                Vec::new()
            }
            Task::Gather => {
                point.active = (0..variables.len()).collect();
                point.active.clone()
            }
        };
        reply.gradient = reported.into_iter().map(|i| (variables[i], point.gradient[i])).collect();
        (*u, *running, *active) = (point.u, point.gradient, point.active);
        reply
    }
}

/// Without repeats.
fn ascending(places: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut places = Vec::from_iter(places);
    places.sort();
    places.dedup();
    places
}
