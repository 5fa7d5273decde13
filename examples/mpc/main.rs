//! Model predictive control: one solver, updated in place at every step of a closed loop.

mod plant;

use std::time::Duration;

use plant::{MOST_TRAVEL, PERIOD, Plant, Step};
use qp::{Settings, Solver, Status};

fn main() -> Result<(), qp::Error> {
    let mut plant = Plant::at_rest();
    let mut solver = Solver::new(plant.problem()?, Settings::default())?;
    let (mut warm_time, mut cold_time) = (Duration::ZERO, Duration::ZERO);

    println!("step  positions                     forces          iterations: warm  cold");
    for step in 0..PERIOD {
        let Step { q, lower, upper } = plant.step();
        solver.set_linear_cost(&q)?;
        solver.set_row_limits(&lower, &upper)?;

        // For comparison only: the same problem, with nothing kept from the last step.
        let cold = solver.problem().solve(&Settings::default())?;
        let warm = solver.solve()?;
        assert_eq!(warm.status, Status::Optimal);
        assert!(warm.x.iter().zip(&cold.x).all(|(warm, cold)| (warm - cold).abs() < 1e-8));
        (warm_time, cold_time) = (warm_time + warm.time, cold_time + cold.time);

        plant.advance(&warm.x);
        assert!(plant.positions().iter().all(|position| position.abs() <= MOST_TRAVEL + 1e-9));
        if step % 20 == 0 {
            let (positions, forces) = (plant.positions(), &warm.x[..2]);
            let iterations = format!("{:16} {:5}", warm.iterations, cold.iterations);
            println!("{step:4}  {positions:+.2?}  {forces:+.2?}  {iterations}");
        }
    }

    let (n, m) = (solver.problem().num_variables(), solver.problem().num_rows());
    let [warm, cold] = [warm_time, cold_time].map(|total| total / PERIOD as u32);
    println!("\n{n} variables and {m} rows: {warm:.1?} a step warm, {cold:.1?} cold");
    Ok(())
}

#[test]
fn warm_and_cold_agree_and_the_masses_stay_within_limits() -> Result<(), qp::Error> {
    main()
}
