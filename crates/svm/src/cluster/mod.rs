//! Trains one kernel machine on rows that are spread over many nodes.
//!
//! Each [`Node`] keeps some rows, and [its part of the gradient](qp::shard). The coordinator has a [`Cluster`],
//! which holds the labels and fetches only the rows that enter a working set. They exchange bytes, over a
//! [`Network`] that the caller supplies. The model meets the same check as one from [`Trainer::train`].
//!
//! A solve keeps about 430 bytes on the coordinator for each of its rows. So a machine with few support vectors is
//! solved only on the rows nearest to its margin, and then checked on all of them.
//!
//! ```
//! use std::sync::{Arc, Mutex};
//! use svm::cluster::{Cluster, Fault, Network, Node};
//! use svm::{Features, Formulation, Kernel, Trainer};
//!
//! struct InProcess(Mutex<Vec<Node>>);
//!
//! impl Network for InProcess {
//!     fn exchange(&self, messages: &[Vec<u8>]) -> Result<Vec<Vec<u8>>, Fault> {
//!         let mut nodes = self.0.lock().unwrap();
//!         Ok(nodes.iter_mut().zip(messages.iter().cycle()).map(|(node, message)| node.answer(message)).collect())
//!     }
//! }
//!
//! let nodes = vec![
//!     Node::new(vec![0, 2], Features::from_rows(&[[0.0], [3.0]])?)?,
//!     Node::new(vec![1, 3], Features::from_rows(&[[1.0], [4.0]])?)?,
//! ];
//! let cluster = Cluster::new(Arc::new(InProcess(Mutex::new(nodes))), vec![-1.0, -1.0, 1.0, 1.0], None)?;
//! let model = Trainer::new(Formulation::CSvc { c: 10.0 }, Kernel::Linear).train_on(&cluster)?;
//! assert!((model.margin()[0] - 1.0).abs() < 1e-3);
//! # Ok::<(), svm::Error>(())
//! ```

mod link;
mod matrix;
mod message;
mod node;
mod operator;

use std::sync::Arc;

pub use link::Network;
use link::{Link, persevere};
use matrix::Matrix;
use message::{Message, Rows, Weights};
pub use node::Node;
use qp::Backend;
pub use qp::shard::Fault;
use serde::de::DeserializeOwned;

use crate::data::{Dataset, Features};
use crate::error::{Error, require};
use crate::kernel::{Kernel, scale};
use crate::model::{Loss, Model};
use crate::train::dual::Fitter;
use crate::train::{Plan, Run, Trainer};

/// The machines that train at once. While one solves a working set, the nodes serve the others. More would only
/// divide the nodes' caches, and multiply the coordinator's memory.
const SIDE_BY_SIDE: usize = 4;

/// A data set whose features are on the nodes of a network.
pub struct Cluster {
    link: Arc<Link>,
    /// The labels and weights, with no features.
    data: Dataset,
    /// No rows, in the width and storage of the nodes'.
    empty: Rows,
}

impl Cluster {
    /// Takes a label for every row, and a [weight](Dataset::with_weights) if there are any.
    ///
    /// # Errors
    /// Unless each row is on exactly one node, the nodes' rows have one width, and every number is finite.
    pub fn new(
        network: Arc<dyn Network>,
        labels: Vec<f64>,
        weights: Option<Vec<f64>>,
    ) -> Result<Self, Error> {
        let data = Dataset::new(Features::dense(labels.len(), 0, Vec::new())?, labels)?;
        let data = match weights {
            Some(weights) => data.with_weights(weights)?,
            None => data,
        };
        let link = Arc::new(Link::new(network, data.rows()));
        let shapes: Vec<(usize, bool)> = persevere(|| link.broadcast(&Message::Shape))?;
        let columns = shapes.first().map_or(0, |shape| shape.0);
        if let Some((other, _)) = shapes.iter().find(|shape| shape.0 != columns) {
            return Err(Error::Shape(format!("one node has {columns} columns, and one {other}")));
        }
        Ok(Self { link, data, empty: Rows::new(columns, shapes.iter().any(|shape| shape.1)) })
    }

    /// The number of features.
    pub fn columns(&self) -> usize {
        self.empty.columns()
    }

    /// [`Kernel::gamma_for`] on all the rows.
    ///
    /// # Errors
    /// If the network fails, or the kernel is the caller's own.
    pub fn gamma_for(&self, kernel: &Kernel) -> Result<f64, Error> {
        require_computable(kernel)?;
        let parts: Vec<(Rows, f64)> = self.ask_with_weights(Message::Mean)?;
        let (mut means, totals) =
            (Rows::new(self.columns(), true), parts.iter().map(|part| part.1));
        parts.iter().flat_map(|part| part.0.iter()).for_each(|mean| means.push(mean));
        let means = Dataset::unlabelled(means.into_features()?).with_weights(totals.collect())?;
        let mean = Rows::of(&scale::mean(&means)?, [0]);
        let spread =
            |weights| Message::Spread { weights, kernel: kernel.clone(), mean: mean.clone() };
        let spreads: Vec<f64> = self.ask_with_weights(spread)?;
        Ok(scale::gamma_from(means.total_weight(), spreads.iter().sum()))
    }

    fn ask_with_weights<A: DeserializeOwned>(
        &self,
        message: impl Fn(Weights) -> Message,
    ) -> Result<Vec<A>, Error> {
        persevere(|| match self.data.weights() {
            None => self.link.broadcast(&message(None)),
            Some(all) => self.link.divide(&*self.link.roster()?, 0..all.len(), |rows| {
                let own = rows.iter().map(|&row| all[row]).collect();
                message(Some((rows, own)))
            }),
        })
    }
}

impl Trainer {
    /// Trains a model on the rows of a cluster, by decomposition. The [cache](Self::cache_bytes) is each node's,
    /// and a node works on the thread pool that calls it.
    ///
    /// # Errors
    /// As for [`train`](Self::train), and if the network fails. It refuses a hard margin, the squared hinge,
    /// another back end, and a kernel that is precomputed or the caller's own.
    pub fn train_on(&self, cluster: &Cluster) -> Result<Model, Error> {
        self.check()?;
        require_computable(&self.kernel)?;
        // A proof that there is no margin would need the features of every row.
        let c = self.formulation.c().unwrap_or(1.0);
        require(c.is_finite(), "C", c, "finite on a cluster")?;
        if self.loss != Loss::Hinge {
            return Err(Error::Unsupported("a cluster cannot train with the squared hinge".into()));
        }
        if !matches!(self.backend, Backend::Auto | Backend::Decomposition) {
            let cause = format!("a cluster trains by decomposition, and not by {}", self.backend);
            return Err(Error::Unsupported(cause));
        }
        let trainer = &self.clone().backend(Backend::Decomposition).threads(SIDE_BY_SIDE);
        let plan = Plan::new(trainer, &cluster.data)?;
        Run::start(trainer, plan.solves(trainer), |run| {
            let matrix = Arc::new(Matrix::new(cluster, &trainer.kernel)?);
            plan.train(&Fitter::unprepared(trainer, &cluster.data, Some(&matrix)), None, run)
        })
    }
}

fn require_computable(kernel: &Kernel) -> Result<(), Error> {
    match kernel {
        Kernel::Precomputed | Kernel::Custom(_) => Err(Error::Unsupported(format!(
            "a cluster computes a built-in kernel from features, and cannot take a {} one",
            kernel.name()
        ))),
        _ => Ok(()),
    }
}
