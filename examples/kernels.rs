//! Data that no line separates, and kernels that do.
//!
//! Run it with `cargo run --example kernels`.

use std::f64::consts::{SQRT_2, TAU};

use svm::{Dataset, Error, Features, Formulation, Kernel, Model, Trainer};

/// K(u, v) = (u·v + 1)².
const QUADRATIC: Kernel = Kernel::Polynomial { gamma: 1.0, coef0: 1.0, degree: 2 };

fn xor() -> Result<Dataset, Error> {
    let corners = [[1.0, 1.0], [-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0]];
    Dataset::new(Features::from_rows(&corners)?, vec![1.0, 1.0, -1.0, -1.0])
}

/// Twenty points on a circle of radius 1, and twenty on one of radius 2.
fn rings() -> Result<Dataset, Error> {
    let point = |i: i32| {
        let (radius, angle) = (f64::from(1 + i % 2), TAU * f64::from(i) / 40.0);
        ([radius * angle.cos(), radius * angle.sin()], f64::from(1 - 2 * (i % 2)))
    };
    let (points, labels): (Vec<_>, _) = (0..40).map(point).unzip();
    Dataset::new(Features::from_rows(&points)?, labels)
}

/// The feature map of the quadratic kernel: φ(u)·φ(v) = (u·v + 1)².
fn phi(points: &Features) -> Result<Features, Error> {
    let map = |point: svm::Row| {
        let (x, y) = (point.get(0), point.get(1));
        [1.0, SQRT_2 * x, SQRT_2 * y, x * x, SQRT_2 * x * y, y * y]
    };
    Features::from_rows(&points.iter().map(map).collect::<Vec<_>>())
}

fn hard_margin(kernel: Kernel, data: &Dataset) -> Result<Model, Error> {
    Trainer::new(Formulation::HARD_MARGIN, kernel).train(data)
}

/// f on some new points: by the quadratic kernel, and by a linear machine on φ.
fn both_ways(data: &Dataset) -> Result<[Vec<f64>; 2], Error> {
    let new = Features::from_rows(&[[0.0, 0.5], [1.5, -0.3], [-2.0, -3.0]])?;
    let mapped = Dataset::new(phi(data.features())?, data.labels().to_vec())?;
    Ok([
        hard_margin(QUADRATIC, data)?.decision_values(&new)?,
        hard_margin(Kernel::Linear, &mapped)?.decision_values(&phi(&new)?)?,
    ])
}

fn main() -> Result<(), Error> {
    for (name, data) in [("XOR", xor()?), ("Rings", rings()?)] {
        println!("{name}");
        let gaussian = Kernel::gaussian_with_sigma(1.0);
        for (name, kernel) in
            [("linear", Kernel::Linear), ("quadratic", QUADRATIC), ("Gaussian", gaussian)]
        {
            match hard_margin(kernel, &data) {
                Ok(model) => println!(
                    "  {name:10} separates them, with a margin of {:.4}",
                    model.margin()[0]
                ),
                Err(Error::NotSeparable(overlap)) => println!("  {name:10} {overlap}"),
                Err(other) => return Err(other),
            }
        }
        let [by_kernel, by_map] = both_ways(&data)?;
        println!(
            "  f by the quadratic kernel  {by_kernel:.6?}\n  f by its feature map       {by_map:.6?}"
        );
    }
    Ok(())
}

#[test]
fn kernels_separate_what_no_line_does() -> Result<(), Error> {
    for data in [xor()?, rings()?] {
        assert!(matches!(hard_margin(Kernel::Linear, &data), Err(Error::NotSeparable(_))));
        for kernel in [QUADRATIC, Kernel::gaussian_with_sigma(1.0)] {
            assert_eq!(hard_margin(kernel, &data)?.predict(data.features())?, data.labels());
        }
    }
    Ok(())
}

#[test]
fn the_feature_map_gives_the_same_model_as_its_kernel() -> Result<(), Error> {
    // XOR's machine is f = xy, and that of the rings is f = (5 − 2‖x‖²)/3.
    for (data, known) in [(xor()?, [0.0, -0.45, 6.0]), (rings()?, [1.5, 0.32 / 3.0, -7.0])] {
        for values in both_ways(&data)? {
            assert!(values.iter().zip(known).all(|(a, b)| (a - b).abs() < 1e-7), "{values:?}");
        }
    }
    Ok(())
}
