//! Training on nodes in this process, judged by the kernel's definition and by local training.

use std::sync::{Arc, Mutex};

use svm::cluster::{Cluster, Fault, Network, Node};
use svm::{Backend, Dataset, Error, Features, Formulation, Kernel, Model, Trainer};

use crate::{FORMULATIONS, GAUSSIAN, SOFT, cubes, uniform};

/// Row r is on node `owner(r)` modulo the number of nodes, which changes with each loss.
struct InProcess {
    features: Features,
    owner: fn(usize) -> usize,
    /// Whether the exchange of this number loses a node.
    loses: Box<dyn Fn(usize) -> bool + Send + Sync>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    nodes: Vec<Node>,
    exchanges: usize,
    bytes_received: usize,
    longest_message: usize,
}

impl InProcess {
    fn new(data: &Dataset, count: usize, owner: fn(usize) -> usize) -> Self {
        let (features, loses) = (data.features().clone(), Box::new(|_| false));
        let network = Self { features, owner, loses, state: Mutex::default() };
        network.state.lock().unwrap().nodes = network.nodes(count);
        network
    }

    fn nodes(&self, count: usize) -> Vec<Node> {
        let node = |node: usize| {
            let all = 0..self.features.rows();
            let rows = Vec::from_iter(all.filter(|&row| (self.owner)(row) % count == node));
            Node::new(rows.clone(), self.features.select(&rows)).unwrap()
        };
        (0..count).map(node).collect()
    }
}

impl Network for InProcess {
    fn exchange(&self, messages: &[Vec<u8>]) -> Result<Vec<Vec<u8>>, Fault> {
        // The nodes get a thread of their own, or one that holds the lock could take another machine's job.
        std::thread::scope(|scope| scope.spawn(|| self.deliver(messages)).join().unwrap())
    }
}

impl InProcess {
    fn deliver(&self, messages: &[Vec<u8>]) -> Result<Vec<Vec<u8>>, Fault> {
        let state = &mut *self.state.lock().unwrap();
        state.exchanges += 1;
        if (self.loses)(state.exchanges) {
            state.nodes = self.nodes(1 + state.nodes.len() % 3);
            return Err(Fault::Lost);
        }
        if ![1, state.nodes.len()].contains(&messages.len()) {
            return Err(Fault::Lost);
        }
        let pairs = state.nodes.iter_mut().zip(messages.iter().cycle());
        let answers = Vec::from_iter(pairs.map(|(node, message)| node.answer(message)));
        state.longest_message =
            messages.iter().map(Vec::len).fold(state.longest_message, usize::max);
        state.bytes_received += answers.iter().map(Vec::len).sum::<usize>();
        Ok(answers)
    }
}

fn cluster(network: impl Into<Arc<InProcess>>, data: &Dataset) -> Result<Cluster, Error> {
    Cluster::new(network.into(), data.labels().to_vec(), data.weights().map(<[f64]>::to_vec))
}

fn in_turn(data: &Dataset, nodes: usize) -> Cluster {
    cluster(InProcess::new(data, nodes, |row| row), data).unwrap()
}

/// The model meets the KKT conditions on every row, and its f and objective are those of a local one.
fn assert_as_local(model: &Model, trainer: &Trainer, data: &Dataset) {
    let local = trainer.train(data).unwrap();
    for margins in model.margins(data).unwrap() {
        let kkt = margins.kkt;
        assert!(kkt.violation <= 1e-3 && kkt.bound_violation < 1e-14, "{trainer:?}: {kkt:?}");
    }
    // The objective in a ν-SVR's KKT report is for the model's own tube, so two would not compare.
    for machines in model.machines().iter().zip(local.machines()) {
        let [own, other] = [machines.0, machines.1].map(|each| each.summary().unwrap().objective);
        assert!((own - other).abs() <= 1e-3 * other.abs(), "{trainer:?}: {own} and {other}");
    }
    let [own, other] = [model, &local].map(|model| model.decision_values(data.features()).unwrap());
    let distance = own.iter().zip(other).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
    assert!(distance < 0.02, "{trainer:?}: {distance}");
}

fn mapped(data: &Dataset, map: impl Fn(usize, f64) -> f64) -> Dataset {
    let x = data.features();
    let entry = |at: usize| map(at / x.columns(), x.row(at / x.columns()).get(at % x.columns()));
    let values = (0..x.rows() * x.columns()).map(entry).collect();
    Dataset::new(Features::dense(x.rows(), x.columns(), values).unwrap(), data.labels().to_vec())
        .unwrap()
}

#[test]
fn every_kind_of_machine_is_the_local_one() {
    let mut noise = uniform(3);
    let weights = (0..2600).map(|row| if row % 11 == 0 { 0.0 } else { 1.5 + noise() }).collect();
    let data = cubes(1, [2600, 4, 2], 1.0).with_weights(weights).unwrap();
    for (formulation, nodes) in FORMULATIONS.into_iter().zip([2, 3, 1, 5, 2]) {
        let trainer = Trainer::new(formulation, GAUSSIAN);
        assert_as_local(&trainer.train_on(&in_turn(&data, nodes)).unwrap(), &trainer, &data);
    }
}

#[test]
fn every_kernel_and_layout_gives_the_local_gamma_and_model() {
    let wide = cubes(2, [240, 300, 2], 0.5);
    let layouts = [
        mapped(&wide, |_, x| x.abs()),
        mapped(&wide, |_, x| if x > 0.8 { x } else { 0.0 }),
        // One node's values are bytes, and the other's are not.
        mapped(&wide, |row, x| if row % 2 == 0 { (3.0 * x).abs().round() } else { x.abs() }),
    ];
    let kernels: [fn(f64) -> Kernel; 7] = [
        |gamma| Kernel::Gaussian { gamma },
        |gamma| Kernel::Laplacian { gamma },
        |gamma| Kernel::Chi2 { gamma },
        |gamma| Kernel::Polynomial { gamma, coef0: 1.0, degree: 2 },
        |_| Kernel::Linear,
        |_| Kernel::Intersection,
        |_| Kernel::Tanimoto,
    ];
    for (data, kernel) in layouts.iter().flat_map(|data| kernels.map(|kernel| (data, kernel))) {
        let cluster = in_turn(data, 2);
        let gamma = cluster.gamma_for(&kernel(1.0)).unwrap();
        assert!((gamma / kernel(1.0).gamma_for(data) - 1.0).abs() < 1e-12);
        // The smaller cache holds a few columns.
        for cache in [1 << 13, 1 << 24] {
            let trainer = Trainer::new(SOFT, kernel(gamma)).cache_bytes(cache);
            assert_as_local(&trainer.train_on(&cluster).unwrap(), &trainer, data);
        }
    }
}

#[test]
fn nodes_may_be_empty_or_hold_one_class_or_lie_far_apart() {
    let data = mapped(&cubes(3, [900, 3, 3], 1.0), |row, x| x + if row < 300 { 1e5 } else { 0.0 });
    let trainer = Trainer::new(SOFT, GAUSSIAN).probabilities(true);
    let local = trainer.train(&data).unwrap().predict_probabilities(data.features()).unwrap().1;
    let owners: [fn(usize) -> usize; 2] = [|row| row % 3, |row| 2 * usize::from(row < 300)];
    for owner in owners {
        let model = trainer.train_on(&cluster(InProcess::new(&data, 4, owner), &data).unwrap());
        let model = model.unwrap();
        assert_as_local(&model, &trainer, &data);
        let own = model.predict_probabilities(data.features()).unwrap().1;
        assert!(own.iter().zip(&local).all(|(a, b)| (a - b).abs() < 0.01));
    }
}

#[test]
fn a_node_may_be_lost_in_any_exchange() {
    for (formulation, classes) in [(SOFT, 3), (Formulation::OneClass { nu: 0.3 }, 1)] {
        let data = cubes(4, [150, 2, classes], 1.0);
        for lost in 1.. {
            let loses = Box::new(move |exchange| exchange == lost);
            let network = Arc::new(InProcess { loses, ..InProcess::new(&data, 2, |row| row) });
            let cluster = cluster(network.clone(), &data).unwrap();
            let gamma = cluster.gamma_for(&GAUSSIAN).unwrap();
            assert!((gamma / GAUSSIAN.gamma_for(&data) - 1.0).abs() < 1e-12);
            let trainer = Trainer::new(formulation, Kernel::Gaussian { gamma });
            assert_as_local(&trainer.train_on(&cluster).unwrap(), &trainer, &data);
            if network.state.lock().unwrap().exchanges < lost {
                break;
            }
        }
    }
}

#[test]
fn the_coordinator_receives_few_of_the_features() {
    let data = cubes(5, [30_000, 100, 2], 2.5);
    let network = Arc::new(InProcess::new(&data, 3, |row| row));
    let trainer = Trainer::new(SOFT, Kernel::Gaussian { gamma: 0.005 });
    let model = trainer.train_on(&cluster(network.clone(), &data).unwrap()).unwrap();
    assert!(model.margins(&data).unwrap()[0].kkt.violation <= 1e-3);
    assert!(network.state.lock().unwrap().bytes_received < 30_000 * 100 * 8 / 2);
}

/// Enough rows to be sifted, with a target for each kind of machine that few of them decide.
fn many_rows(formulation: Formulation) -> Dataset {
    let (data, mut noise) = (cubes(7, [40_000, 2, 2], 1.99), uniform(8));
    let curve = data.features().iter().map(|x| x.get(0).sin() + 0.1 * noise()).collect();
    let labels = if formulation.kind().is_regression() { curve } else { data.labels().to_vec() };
    let weights = (0..data.rows()).map(|row| [0.0, 1.0, 1.0, 0.5, 4.0][row % 5]).collect();
    let data = Dataset::new(data.features().clone(), labels).unwrap();
    data.with_weights(weights).unwrap().select(&Vec::from_iter((0..48_000).map(|row| row % 40_000)))
}

#[test]
fn with_few_support_vectors_only_a_pool_of_rows_is_solved() {
    for formulation in [
        SOFT,
        Formulation::NuSvc { nu: 0.02 },
        Formulation::OneClass { nu: 0.01 },
        Formulation::EpsilonSvr { c: 2.0, epsilon: 0.099 },
        Formulation::NuSvr { c: 2.0, nu: 0.01 },
    ] {
        let data = many_rows(formulation);
        let trainer = Trainer::new(formulation, GAUSSIAN).tolerance(1e-5);
        let loses = Box::new(|exchange| exchange % 37 == 0);
        let network = Arc::new(InProcess { loses, ..InProcess::new(&data, 2, |row| row) });
        let model = trainer.train_on(&cluster(network.clone(), &data).unwrap()).unwrap();
        assert_as_local(&model, &trainer, &data);
        // To solve for every row, some node is sent four numbers for each of at least a third of the variables.
        let variables = 38_400 * (1 + usize::from(formulation.kind().is_regression()));
        assert!(network.state.lock().unwrap().longest_message < variables * 32 / 3, "{trainer:?}");
    }
}

#[test]
fn a_pool_finds_the_rows_that_its_guide_never_saw() {
    // Twelve scattered rows are the whole of one class, and one of them outweighs many others.
    let data = cubes(9, [34_000, 3, 1], 0.0);
    let labels = (0..data.rows()).map(|row| f64::from(row % 2900 == 5)).collect();
    let weights = (0..data.rows()).map(|row| if row == 5805 { 100.0 } else { 1.0 }).collect();
    let data =
        Dataset::new(data.features().clone(), labels).unwrap().with_weights(weights).unwrap();
    for formulation in [Formulation::CSvc { c: 10.0 }, Formulation::NuSvc { nu: 0.001 }] {
        let trainer = Trainer::new(formulation, Kernel::Gaussian { gamma: 30.0 });
        assert_as_local(&trainer.train_on(&in_turn(&data, 2)).unwrap(), &trainer, &data);
    }
}

#[test]
fn a_cap_on_the_rounds_covers_all_the_pools() {
    let data = many_rows(SOFT);
    let model =
        Trainer::new(SOFT, GAUSSIAN).max_iterations(1).train_on(&in_turn(&data, 2)).unwrap();
    let (summary, kkt) =
        (model.machines()[0].summary().unwrap(), model.margins(&data).unwrap()[0].kkt);
    assert!(!summary.converged && summary.iterations == 1, "{summary:?}");
    assert!(1e-3 < kkt.violation && kkt.violation <= summary.violation + 1e-9, "{kkt:?}");
}

#[test]
fn copies_of_a_few_rows_do_not_fill_the_pool() {
    let data = mapped(&cubes(10, [80_000, 4, 1], 0.0), |_, x| x.rem_euclid(1.0).round());
    let labels =
        data.features().iter().map(|x| f64::from(x.get(0) + x.get(1) > x.get(2))).collect();
    let data = Dataset::new(data.features().clone(), labels).unwrap();
    let (trainer, network) =
        (Trainer::new(SOFT, GAUSSIAN), Arc::new(InProcess::new(&data, 1, |row| row)));
    assert_as_local(
        &trainer.train_on(&cluster(network.clone(), &data).unwrap()).unwrap(),
        &trainer,
        &data,
    );
    assert!(network.state.lock().unwrap().longest_message < 80_000 * 32 / 8);
}

#[test]
fn a_nu_svc_that_is_cut_short_can_still_predict() {
    let data = cubes(11, [6000, 3, 2], 1.9);
    for rounds in 0..4 {
        let trainer =
            Trainer::new(Formulation::NuSvc { nu: 0.06 }, GAUSSIAN).max_iterations(rounds);
        let model = trainer.train_on(&in_turn(&data, 2)).unwrap();
        assert!(model.decision_values(data.features()).unwrap().iter().all(|f| f.abs() < 1e9));
    }
}

#[test]
fn what_a_cluster_cannot_do_is_refused_by_name() {
    let data = mapped(&cubes(6, [40, 2, 2], 1.0), |row, x| if row < 17 { x.abs() } else { -1.0 });
    let refusal = |trainer: Trainer| trainer.train_on(&in_turn(&data, 2)).unwrap_err().to_string();
    let soft = |kernel| Trainer::new(SOFT, kernel);
    assert!(refusal(soft(Kernel::Precomputed)).contains("precomputed"));
    assert!(refusal(soft(Kernel::custom(|u: svm::Row, v: svm::Row| u.dot(v)))).contains("custom"));
    assert!(refusal(soft(GAUSSIAN).backend(Backend::InteriorPoint)).contains("interior"));
    assert!(refusal(soft(Kernel::Linear).loss(svm::Loss::SquaredHinge)).contains("squared hinge"));
    assert!(refusal(Trainer::new(Formulation::HARD_MARGIN, GAUSSIAN)).starts_with("C must be"));
    assert!(refusal(soft(Kernel::Intersection)).starts_with("row 17: the feature in column 0"));

    let short = data.select(&Vec::from_iter(0..39));
    for (nodes, labels, cause) in [(&data, &short, "has no label"), (&short, &data, "one node")] {
        let mismatched = cluster(InProcess::new(nodes, 2, |row| row), labels).unwrap();
        let error = soft(GAUSSIAN).train_on(&mismatched).unwrap_err().to_string();
        assert!(error.starts_with("row 39") && error.ends_with(cause), "{error}");
    }
    let loses = Box::new(|exchange| exchange > 6);
    let failing = cluster(InProcess { loses, ..InProcess::new(&data, 2, |row| row) }, &data);
    let error = soft(GAUSSIAN).train_on(&failing.unwrap()).unwrap_err();
    assert!(error.to_string().ends_with("lost 10 times in a row"), "{error}");
}
