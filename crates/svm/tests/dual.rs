//! The dual in the open, and models through serde.

use svm::qp::Settings;
use svm::{
    Backend, Dataset, Error, Features, Formulation, Kernel, Loss, Model, Multiclass, Trainer,
};

const GAUSSIAN: Kernel = Kernel::Gaussian { gamma: 0.7 };
const SOFT: Formulation = Formulation::CSvc { c: 2.0 };

/// Three weighted classes that overlap.
fn data() -> Dataset {
    let wave = |row: usize, step: f64| (step * (row * row) as f64).sin();
    let points = Vec::from_iter(
        (0..45).map(|row| [(row % 3) as f64 + wave(row, 1.3), 2.0 + wave(row, 0.7)]),
    );
    let labels = (0..45).map(|row| f64::from(row % 3)).collect();
    let data = Dataset::new(Features::from_rows(&points).unwrap(), labels).unwrap();
    data.with_weights((0..45).map(|row| f64::from(row % 4)).collect()).unwrap()
}

fn trainers() -> Vec<Trainer> {
    let formulations = [
        SOFT,
        Formulation::CSvc { c: 1e-3 },
        Formulation::NuSvc { nu: 0.7 },
        Formulation::OneClass { nu: 0.3 },
        Formulation::EpsilonSvr { c: 2.0, epsilon: 0.2 },
        Formulation::EpsilonSvr { c: 2.0, epsilon: 5.0 },
        Formulation::NuSvr { c: 2.0, nu: 0.4 },
    ];
    let plain = formulations
        .into_iter()
        .flat_map(|f| [GAUSSIAN, Kernel::Linear].map(|k| Trainer::new(f, k)));
    let others = [
        Trainer::new(Formulation::HARD_MARGIN, Kernel::Gaussian { gamma: 20.0 }),
        Trainer::new(SOFT, Kernel::Linear).loss(Loss::SquaredHinge),
        Trainer::new(SOFT, GAUSSIAN).multiclass(Multiclass::OneAgainstRest),
    ];
    plain.chain(others).collect()
}

#[test]
fn the_hessian_is_the_textbooks() {
    let data =
        Dataset::new(Features::from_rows(&[[3.0], [-1.0]]).unwrap(), vec![1.0, -1.0]).unwrap();
    let problem = Trainer::new(SOFT, Kernel::Linear).duals(&data).unwrap().problem(0).unwrap();
    let values = |matrix: &svm::qp::Matrix| Vec::from_iter(matrix.entries().map(|entry| entry.2));
    assert_eq!(values(problem.hessian().as_matrix().unwrap()), [9.0, 3.0, 3.0, 1.0]);
    assert_eq!((values(problem.rows()), problem.linear_cost()), (vec![1.0, -1.0], &[-1.0; 2][..]));
    assert_eq!(problem.bounds(), (&[0.0; 2][..], &[2.0; 2][..]));
}

#[test]
fn any_back_end_gives_the_trainers_model() {
    let data = data();
    for trainer in trainers() {
        let (duals, trained) = (trainer.duals(&data).unwrap(), trainer.train(&data).unwrap());
        let expected = trained.decision_values(data.features()).unwrap();
        for backend in [Backend::InteriorPoint, Backend::ActiveSet, Backend::Decomposition] {
            let settings = Settings::default().backend(backend).violation_tolerance(1e-8);
            let solve = |machine| duals.problem(machine).unwrap().solve(&settings).unwrap().x;
            let alphas = Vec::from_iter((0..duals.machines()).map(solve));
            // Other solvers stop just inside their bounds, or just outside.
            for noise in [0.0, 1e-10, -1e-10] {
                let blur = |alpha: &Vec<f64>| {
                    Vec::from_iter(alpha.iter().map(|a| a * (1.0 - 1e3 * noise) + noise))
                };
                let model = duals.model(&Vec::from_iter(alphas.iter().map(blur)));
                let model =
                    model.unwrap_or_else(|error| panic!("{trainer:?} {backend} {noise}: {error}"));
                let found = model.decision_values(data.features()).unwrap();
                let gap =
                    found.iter().zip(&expected).fold(0.0, |gap, (a, b)| (a - b).abs().max(gap));
                assert!(gap < 1e-4, "{trainer:?} {backend} {noise}: {gap}");
                let kkt = model.margins(&data).unwrap()[0].kkt;
                assert!(
                    kkt.violation < 1e-4 && kkt.imbalance < 1e-9,
                    "{trainer:?} {backend}: {kkt:?}"
                );
            }
        }
    }
}

#[test]
fn a_point_that_is_no_solution_makes_no_model() {
    let data =
        Dataset::new(Features::from_rows(&[[1.0], [-1.0]]).unwrap(), vec![1.0, -1.0]).unwrap();
    let duals = Trainer::new(SOFT, Kernel::Linear).duals(&data).unwrap();
    assert_eq!(duals.model(&[[0.5, 0.5]]).unwrap().machines()[0].weights().unwrap().get(0), 1.0);
    for alpha in [[0.4, 0.4], [0.0, 0.0], [2.0, 2.0]] {
        assert!(matches!(duals.model(&[alpha]), Err(Error::Stopped { .. })), "{alpha:?}");
    }
    for alpha in [[0.5, 0.4], [-0.5, -0.5], [3.0, 3.0], [f64::NAN, 0.5], [f64::INFINITY; 2]] {
        assert!(duals.model(&[alpha]).is_err(), "{alpha:?}");
    }
    assert!(
        duals.model(&[[0.5]]).is_err()
            && duals.model(&[[0.5; 2]; 2]).is_err()
            && duals.problem(1).is_err()
    );
}

#[cfg(feature = "io")]
#[test]
fn variants_keep_their_places_in_binary_formats() {
    use svm::{Kind, Loss, Multiclass};
    let kinds = [Kind::CSvc, Kind::NuSvc, Kind::OneClass, Kind::EpsilonSvr, Kind::NuSvr];
    let losses = [Loss::Hinge, Loss::SquaredHinge];
    let schemes = [Multiclass::OneAgainstOne, Multiclass::OneAgainstRest];
    let bytes = postcard::to_allocvec(&(kinds, losses, schemes)).unwrap();
    assert_eq!(bytes, [0, 1, 2, 3, 4, 0, 1, 0, 1]);
    let (gamma, coef0) = (1.0, 0.0);
    let kernels = [
        Kernel::Linear,
        Kernel::Polynomial { gamma, coef0, degree: 2 },
        Kernel::Gaussian { gamma },
        Kernel::Sigmoid { gamma, coef0 },
        Kernel::Precomputed,
    ];
    assert_eq!(kernels.map(|kernel| postcard::to_allocvec(&kernel).unwrap()[0]), [0, 1, 2, 3, 4]);
}

#[cfg(feature = "io")]
#[test]
fn a_model_passes_through_text_and_binary_formats() {
    let data = data();
    for trainer in trainers() {
        let model = trainer.probabilities(true).train(&data).unwrap();
        let copies: [Model; 2] = [
            serde_json::from_str(&serde_json::to_string(&model).unwrap()).unwrap(),
            postcard::from_bytes(&postcard::to_extend(&model, Vec::new()).unwrap()).unwrap(),
        ];
        for copy in copies {
            assert_eq!((copy.machines(), copy.loss()), (model.machines(), model.loss()));
            assert_eq!(
                copy.predict(data.features()).unwrap(),
                model.predict(data.features()).unwrap()
            );
        }
    }
    let text = serde_json::to_string(&Trainer::new(SOFT, GAUSSIAN).train(&data).unwrap()).unwrap();
    for (old, new) in
        [("\"version\":1", "\"version\":7"), ("\"features\":2", "\"features\":3"), ("0.7", "-1")]
    {
        assert!(serde_json::from_str::<Model>(&text.replacen(old, new, 1)).is_err(), "{new}");
    }
    assert_eq!(serde_json::to_string(&GAUSSIAN).unwrap(), r#"{"gaussian":{"gamma":0.7}}"#);
    assert!(serde_json::to_string(&Kernel::custom(|u: svm::Row, v: svm::Row| u.dot(v))).is_err());
}
