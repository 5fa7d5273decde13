//! scikit-learn's parameters as a [`Trainer`].

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use svm::cluster::Cluster;
use svm::io::{Column, ModelFile, Role, Schema};
use svm::{ClassWeights, Dataset, Formulation, Kernel, Loss, Multiclass, Regulariser, Trainer};

use crate::arrays::Data;
use crate::cluster::{Carrier, Remote};
use crate::error::{Result, from_training, invalid};
use crate::model::Model;
use crate::options::Options;
use crate::progress::Line;
use crate::threads;

/// scikit-learn's, in megabytes, for the estimators that have no such parameter.
const DEFAULT_CACHE: f64 = 200.0;
const MEGABYTE: f64 = (1 << 20) as f64;

/// What the command needs to read a table for the model: names of classes, features and the label.
#[derive(FromPyObject)]
pub struct Names(Vec<String>, Vec<String>, Option<String>);

#[derive(FromPyObject)]
pub enum Given<'py> {
    Local(Data<'py>),
    Remote(Remote<'py>),
}

/// The rows to train on.
enum Source {
    Local(Dataset),
    Remote(Cluster, Arc<Carrier>),
}

#[pyfunction]
pub fn train(
    py: Python,
    parameters: &Bound<PyDict>,
    data: Given,
    class_weights: Vec<(f64, f64)>,
    names: Names,
    earlier: Option<&Model>,
) -> Result<Model> {
    let (source, carrier) = match data {
        Given::Local(data) => (Source::Local(data.to_dataset()?), None),
        Given::Remote(remote) => {
            let (cluster, carrier) = remote.connect()?;
            (Source::Remote(cluster, carrier.clone()), Some(carrier))
        }
    };
    let (options, schema) = (Options::new(parameters)?, schema(names));
    let (trainer, line) = (trainer(&options, &source)?, Line::new(options.required("verbose")?));
    let trainer = trainer.class_weights(ClassWeights::Given(class_weights));
    let outcome = threads::released(py, |signals| {
        let signals = signals.clone();
        let trainer = trainer.on_progress(move |progress| {
            line.show(progress).unwrap_or_else(|raised| signals.raise(raised));
            let flow = signals.poll();
            if let Some(carrier) = carrier.as_ref().filter(|_| flow.is_break()) {
                carrier.interrupt().unwrap_or_else(|raised| signals.raise(raised));
            }
            flow
        });
        Ok(match (&source, earlier) {
            (Source::Local(data), Some(earlier)) => trainer.train_from(data, &earlier.0.model),
            (Source::Local(data), None) => trainer.train(data),
            (Source::Remote(cluster, carrier), _) => {
                carrier.explained(trainer.train_on(cluster))?
            }
        })
    })?;
    match outcome {
        Ok(model) => Ok(Model(ModelFile::new(model, schema))),
        Err(error) => Err(from_training(py, error, &schema)?),
    }
}

impl Source {
    fn columns(&self) -> usize {
        match self {
            Self::Local(data) => data.features().columns(),
            Self::Remote(cluster, _) => cluster.columns(),
        }
    }

    fn gamma_for(&self, kernel: &Kernel) -> Result<f64> {
        Ok(match self {
            Self::Local(data) => kernel.gamma_for(data),
            Self::Remote(cluster, carrier) => carrier.explained(cluster.gamma_for(kernel))??,
        })
    }
}

fn trainer(options: &Options, data: &Source) -> Result<Trainer> {
    let megabytes: f64 = options.optional("cache_size")?.unwrap_or(DEFAULT_CACHE);
    if !(megabytes > 0.0) {
        return Err(invalid(format!("cache_size must be positive, not {megabytes}")));
    }
    let trainer = Trainer::new(formulation(options)?, kernel(options, data)?)
        .backend(options.backend()?)
        .tolerance(options.required("tol")?)
        .cache_bytes((megabytes * MEGABYTE) as usize)
        .threads(threads::count(options.optional("threads")?));
    let trainer = options.apply(trainer, "squared_hinge", |trainer, squared: bool| {
        trainer.loss(if squared { Loss::SquaredHinge } else { Loss::Hinge })
    })?;
    let trainer = options.apply(trainer, "one_against_rest", |trainer, rest: bool| {
        trainer.multiclass(if rest {
            Multiclass::OneAgainstRest
        } else {
            Multiclass::OneAgainstOne
        })
    })?;
    let trainer = options.apply(trainer, "l1", |trainer, l1: bool| {
        trainer.regulariser(if l1 { Regulariser::L1 } else { Regulariser::L2 })
    })?;
    let trainer = options.apply(trainer, "bias", Trainer::bias)?;
    let trainer = options.apply(trainer, "weights_only", Trainer::weights_only)?;
    let trainer = options.apply(trainer, "shrinking", Trainer::shrinking)?;
    let trainer = options.apply(trainer, "max_iter", Trainer::max_iterations)?;
    let trainer = options.apply(trainer, "probability", Trainer::probabilities)?;
    options.apply(trainer, "seed", Trainer::seed)
}

fn formulation(options: &Options) -> Result<Formulation> {
    let (c, nu) = (|| options.required("C"), || options.required("nu"));
    Ok(match options.required::<String>("kind")?.as_str() {
        "c-svc" => Formulation::CSvc { c: c()? },
        "nu-svc" => Formulation::NuSvc { nu: nu()? },
        "one-class" => Formulation::OneClass { nu: nu()? },
        "epsilon-svr" => Formulation::EpsilonSvr { c: c()?, epsilon: options.required("epsilon")? },
        "nu-svr" => Formulation::NuSvr { c: c()?, nu: nu()? },
        kind => return Err(invalid(format!("there is no machine of kind {kind:?}"))),
    })
}

fn kernel(options: &Options, data: &Source) -> Result<Kernel> {
    let (coef0, degree) =
        (options.optional("coef0")?.unwrap_or(0.0), options.optional("degree")?.unwrap_or(3));
    // A rule is checked for any kernel, and applied to the data only by those that have a γ.
    let gamma: Box<dyn Fn(Kernel) -> Result<f64>> = match options
        .optional("gamma")?
        .unwrap_or(Gamma::Number(f64::NAN))
    {
        Gamma::Number(gamma) => Box::new(move |_| Ok(gamma)),
        Gamma::Rule(rule) if rule == "scale" => Box::new(|kernel| data.gamma_for(&kernel)),
        Gamma::Rule(rule) if rule == "auto" => Box::new(|_| Ok(1.0 / data.columns() as f64)),
        Gamma::Rule(rule) => return Err(invalid(format!("gamma must be {GAMMAS}, not '{rule}'"))),
    };
    let with_gamma = |kernel: &dyn Fn(f64) -> Kernel| gamma(kernel(1.0)).map(kernel);
    Ok(match options.required::<String>("kernel")?.as_str() {
        "linear" => Kernel::Linear,
        "poly" => with_gamma(&|gamma| Kernel::Polynomial { gamma, coef0, degree })?,
        "rbf" | "gaussian" => with_gamma(&|gamma| Kernel::Gaussian { gamma })?,
        "sigmoid" => with_gamma(&|gamma| Kernel::Sigmoid { gamma, coef0 })?,
        "laplacian" => with_gamma(&|gamma| Kernel::Laplacian { gamma })?,
        "chi2" => with_gamma(&|gamma| Kernel::Chi2 { gamma })?,
        "intersection" => Kernel::Intersection,
        "tanimoto" => Kernel::Tanimoto,
        "precomputed" => Kernel::Precomputed,
        name => return Err(invalid(format!("kernel must be {KERNELS}, not '{name}'"))),
    })
}

const KERNELS: &str = "'linear', 'poly', 'rbf', 'sigmoid', 'laplacian', 'chi2', \
    'intersection', 'tanimoto', 'precomputed' or a function";
const GAMMAS: &str = "'scale', 'auto' or a number";

#[derive(FromPyObject)]
enum Gamma {
    Number(f64),
    Rule(String),
}

impl crate::options::Described for Gamma {
    const DESCRIPTION: &str = GAMMAS;
}

fn schema(Names(classes, features, label): Names) -> Schema {
    let label = label.filter(|label| !features.is_empty() && !features.contains(label));
    let features = features.into_iter().map(|name| Column::new(Some(name), Role::Number));
    let mut schema = Schema::default();
    schema.class_names = classes;
    schema.columns =
        features.chain(label.map(|name| Column::new(Some(name), Role::Label))).collect();
    schema
}
