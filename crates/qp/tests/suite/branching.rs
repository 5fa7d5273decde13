//! Copies, checkpoints and cutoffs.

use qp::{Settings, Solver, Status};

use crate::common::GENERAL;
use crate::common::data::{Form, INF};
use crate::common::exact::Exact;
use crate::common::random::Random;
use crate::support::{assert_near, laborious, on, projection, untimed, whole_numbers};

#[test]
fn a_cutoff_is_never_above_the_exact_optimum() {
    let mut cut_off = 0;
    for seed in 0..400 {
        let random = &mut Random(seed);
        let data = whole_numbers(random);
        let exact = Exact::of(&data);
        let optimum = match exact.answer.status {
            Status::Optimal => data.objective(&exact.answer.x),
            Status::Infeasible => INF,
            _ => -INF,
        };
        for backend in GENERAL {
            let cutoff = optimum.clamp(-50.0, 50.0) + random.pick(&[-10.0, -1.0, -1e-6, 1e-6, 1.0]);
            let mut solver = Solver::new(data.problem(Form::Dense), on(backend)).unwrap();
            solver.set_cutoff(cutoff).unwrap();
            let found = solver.solve().unwrap().clone();
            if found.status == Status::Cutoff {
                assert!(
                    cutoff <= found.objective && found.objective <= optimum + 1e-12,
                    "seed {seed}"
                );
                assert!(solver.problem().verify(&found).unwrap());
                cut_off += 1;
            } else {
                assert_eq!(exact.judge(found.status, &found.x, 1e-8), Ok(()), "seed {seed}");
            }
        }
    }
    assert!(cut_off > 50, "only {cut_off} were cut off");
}

#[test]
fn a_cutoff_saves_iterations_and_its_proof_can_be_refuted() {
    for backend in GENERAL {
        let mut solver = Solver::new(laborious().problem(), on(backend)).unwrap();
        let whole = solver.solve().unwrap().clone();
        solver.start_cold();
        solver.set_cutoff(whole.objective - 0.1 * whole.objective.abs()).unwrap();
        let mut found = solver.solve().unwrap().clone();
        assert_eq!(found.status, Status::Cutoff, "{backend}");
        assert!(found.iterations < whole.iterations && found.objective <= whole.objective);
        found.objective = whole.objective + 1e-6;
        assert!(!solver.problem().verify(&found).unwrap());
    }
}

#[test]
fn a_copy_goes_on_as_the_original_does_and_leaves_it_alone() {
    for backend in GENERAL {
        let mut solver = Solver::new(laborious().problem(), on(backend)).unwrap();
        let first = solver.solve().unwrap().clone();
        let [mut twin, mut other] = [solver.clone(), solver.clone()];
        other.remove_rows(&Vec::from_iter(0..first.y.len())).unwrap();
        assert!(other.solve().unwrap().objective < first.objective);
        let costs = Vec::from_iter(solver.problem().linear_cost().iter().map(|q| 1.1 * q));
        let [a, b] = [&mut solver, &mut twin].map(|solver| {
            solver.set_linear_cost(&costs).unwrap();
            untimed(solver.solve().unwrap())
        });
        assert_eq!((a.iterations, a.status), (b.iterations, Status::Optimal));
        assert_near(&a.x, &b.x, 1e-12);
    }
}

#[test]
fn a_checkpoint_brings_back_the_limits_and_keeps_later_cuts() {
    let mut solver = Solver::new(projection().build().unwrap(), Settings::default()).unwrap();
    solver.solve().unwrap();
    let root = solver.checkpoint();
    solver.set_bounds(&[2.0, -INF], &[INF; 2]).unwrap();
    assert_near(&solver.solve().unwrap().x, &[2.0, -1.0], 1e-14);
    solver.restore(&root).unwrap();
    let back = solver.solve().unwrap();
    assert_near(&back.x, &[0.0, 1.0], 1e-14);
    assert_eq!(back.iterations, 0);

    solver.add_rows([[0.0, 1.0]], &[-INF], &[0.5]).unwrap();
    solver.restore(&root).unwrap();
    assert_near(&solver.solve().unwrap().x, &[0.5, 0.5], 1e-14);
    let mut unrelated = Solver::new(solver.problem().clone(), Settings::default()).unwrap();
    assert!(unrelated.restore(&root).is_err() && solver.clone().restore(&root).is_ok());
    solver.remove_rows(&[0]).unwrap();
    assert!(solver.restore(&root).is_err(), "row 0 is now another row");
    assert_near(&solver.solve().unwrap().x, &[1.0, 0.5], 1e-14);
}
