//! Decomposition with a sharded gradient, whose holders are in this process and fail on demand.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use qp::shard::{Fault, Part, Reply, Request, Shard, Shards};
use qp::{Error, Hessian, Operator, Problem, Solution, Status};

use crate::decomposition::{Fading, MULTIPLIERS, distance, mixed, planted, settings};

/// More variables than one working set takes.
const N: usize = 2600;
const RHO: f64 = 0.5;

struct Holders {
    p: Fading,
    /// What rough products use.
    rough: Option<Fading>,
    /// A variable's holder, given the number of deals before this one.
    owner: fn(usize, usize) -> Option<usize>,
    /// What goes wrong with each request, by its number.
    fault: Box<dyn Fn(usize) -> Option<Fault> + Send + Sync>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    shards: Vec<(Vec<usize>, Shard)>,
    deals: usize,
    requests: usize,
    largest_block: usize,
}

impl Holders {
    fn new(owner: fn(usize, usize) -> Option<usize>) -> Self {
        let (p, fault) = (Fading::new(N, RHO), Box::new(|_| None));
        Self { p, rough: None, owner, fault, state: Mutex::default() }
    }

    fn failing(self, fault: impl Fn(usize) -> Option<Fault> + Send + Sync + 'static) -> Self {
        Self { fault: Box::new(fault), ..self }
    }

    /// The planted problem on these holders, and its x.
    fn problem(self: &Arc<Self>) -> (Problem, Vec<f64>) {
        let (plain, x, _) = planted(Fading::new(N, RHO), &mixed(N));
        let problem = Problem::builder(Hessian::operator(self.clone()), plain.linear_cost())
            .equalities(plain.rows().clone(), plain.row_limits().0)
            .bounds(plain.bounds().0, plain.bounds().1);
        (problem.build().unwrap(), x)
    }

    /// Solves the planted problem and checks the answer. Returns the numbers of deals and of requests.
    fn solve(self) -> Result<[usize; 2], Error> {
        let holders = Arc::new(self);
        let (problem, x) = holders.problem();
        let Solution { status, x: found, y, .. } = problem.solve(&settings(1e-8))?;
        assert_eq!(status, Status::Optimal);
        assert!(distance(&found, &x) < 1e-6 && distance(&y, &MULTIPLIERS[..3]) < 1e-6);
        let state = holders.state.lock().unwrap();
        assert!(state.largest_block < N, "the solver read whole rows of P");
        Ok([state.deals, state.requests])
    }
}

impl Shards for Holders {
    fn deal(&self, part_of: &dyn Fn(&[usize]) -> Part) -> Result<(), Fault> {
        let mut state = self.state.lock().unwrap();
        let owners = Vec::from_iter((0..N).map(|i| (self.owner)(i, state.deals)));
        let shard = |holder: usize| {
            let own = Vec::from_iter((0..N).filter(|&i| owners[i] == Some(holder)));
            (own.clone(), Shard::new(part_of(&own)))
        };
        state.shards = (0..=owners.iter().max().unwrap().unwrap()).map(shard).collect();
        state.deals += 1;
        Ok(())
    }

    fn ask(&self, request: &Request) -> Result<Vec<Reply>, Fault> {
        let mut state = self.state.lock().unwrap();
        let p = self.rough.as_ref().filter(|_| request.is_rough()).unwrap_or(&self.p);
        let answer = |(own, shard): &mut (Vec<usize>, Shard)| {
            shard.answer(request, |places, product| {
                let rows = Vec::from_iter(places.iter().map(|&place| own[place]));
                Operator::<f64>::multiply(p, &rows, request.columns(), request.steps(), product);
            })
        };
        state.requests += 1;
        let Some(fault) = (self.fault)(state.requests) else {
            return Ok(state.shards.iter_mut().map(answer).collect());
        };
        // The first shard has done the request by the time that the fault shows.
        state.shards.first_mut().map(answer);
        Err(fault)
    }
}

impl Operator<f64> for Holders {
    fn dim(&self) -> usize {
        N
    }

    fn block(&self, rows: &[usize], columns: &[usize], block: &mut [f64]) {
        let largest = &mut self.state.lock().unwrap().largest_block;
        *largest = rows.len().max(columns.len()).max(*largest);
        self.p.block(rows, columns, block);
    }

    fn approximation(&self) -> Option<&dyn Operator<f32>> {
        self.rough.as_ref().map(|rough| rough as _)
    }

    fn shards(&self) -> Option<&dyn Shards> {
        Some(self)
    }
}

#[test]
fn any_division_gives_the_planted_solution() {
    let divisions: [fn(usize, usize) -> Option<usize>; 4] = [
        |_, _| Some(0),
        |i, _| Some(i % 7),
        // Each group is on one holder.
        |i, _| Some(i % 4),
        // One holder has one variable, and one has none.
        |i, _| Some(if i == 5 { 0 } else { 2 + i / 2000 }),
    ];
    for owner in divisions {
        assert!(Holders::new(owner).solve().unwrap()[1] > 2);
    }
}

#[test]
fn poor_rough_products_do_not_change_the_answer() {
    let rough = Some(Fading::new(N, RHO + 0.02));
    Holders { rough, ..Holders::new(|i, _| Some(i % 3)) }.solve().unwrap();
}

#[test]
fn a_loss_at_any_request_costs_only_another_deal() {
    let holders = || Holders::new(|i, deals| Some(i % (2 + deals % 2)));
    let [deals, requests] = holders().solve().unwrap();
    // The start, its gathering, rounds, the last audit and its gathering.
    for lost in [1, 2, 3, 4, requests / 2, requests - 1, requests] {
        let failing = holders().failing(move |at| (at == lost).then_some(Fault::Lost));
        assert!(failing.solve().unwrap()[0] > deals.min(1), "request {lost}");
    }
    let often = holders().failing(|at| (at % 6 == 0).then_some(Fault::Lost));
    assert!(often.solve().unwrap()[0] > 2);
}

#[test]
fn a_failure_is_an_error_and_never_a_verdict() {
    let holders = || Holders::new(|i, _| Some(i % 2));
    let [_, requests] = holders().solve().unwrap();
    for failed in [1, requests / 2, requests] {
        let fault = move |at| (at == failed).then(|| Fault::Failed("the disk is full".into()));
        assert_eq!(holders().failing(fault).solve(), Err(Error::Shards("the disk is full".into())));
    }
    let error = holders().failing(|at| (at > 5).then_some(Fault::Lost)).solve().unwrap_err();
    assert_eq!(error.to_string(), "a shard was lost 10 times in a row");
    let error = Holders::new(|i, _| (i != 77).then_some(0)).solve().unwrap_err();
    assert_eq!(error.to_string(), "some variable is in no shard");
}

#[test]
fn the_callback_sees_the_true_objective_and_can_stop_it() {
    let (problem, _) = Arc::new(Holders::new(|i, _| Some(i % 2))).problem();
    let mut last = f64::NAN;
    let stopped = problem.solve_with(&settings(1e-8), |progress| {
        last = progress.objective;
        if progress.iteration < 2 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    let stopped = stopped.unwrap();
    let limited = problem.solve(&settings(1e-8).max_iterations(2)).unwrap();
    assert_eq!((stopped.status, limited.status), (Status::Interrupted, Status::IterationLimit));
    assert_eq!(stopped.x, limited.x);
    let plain = planted(Fading::new(N, RHO), &mixed(N)).0;
    let truth = plain.check_point(&limited.x, &limited.y, &limited.z, &settings(1e-8)).unwrap();
    assert!(distance(&[last, limited.objective], &[truth.objective; 2]) < 1e-8);
}
