use std::ffi::OsString;
use std::str::FromStr;
use std::time::Duration;

use clap::{ArgAction, ValueEnum};
use svm::io::DataFile;
use svm::{Backend, Dataset, Formulation, Kernel, Kind, Loss, Multiclass, Regulariser, Trainer};

use super::{With, backend, seconds, switch};

/// What to train and how, in LIBSVM's flags. C and gamma belong to each command.
#[derive(clap::Args)]
#[command(next_help_heading = "Machine")]
pub struct Learning {
    /// The type of SVM, by name or by its number from 0 to 4
    #[arg(
        short = 's',
        long = "type",
        value_name = "TYPE",
        default_value = "c-svc",
        ignore_case = true
    )]
    svm_type: Type,
    /// The kernel, by name or, for the first five, by its number from 0 to 4
    #[arg(short = 't', long, default_value = "gaussian", ignore_case = true)]
    kernel: KernelType,
    /// The polynomial kernel's degree
    #[arg(short, long, default_value_t = 3)]
    degree: u32,
    /// The constant in the polynomial and sigmoid kernels
    #[arg(short = 'r', long, default_value_t = 0.0, allow_hyphen_values = true)]
    coef0: f64,
    /// Nu, for nu-SVC, one-class and nu-SVR; tune takes a list [default: 0.5; tune searches it]
    #[arg(short, long, action = ArgAction::Set, value_delimiter = ',')]
    pub nu: Vec<f64>,
    /// The half-width of epsilon-SVR's tube; tune takes a list [default: 0.1, with --scale times the
    /// targets' standard deviation; tune searches it]
    #[arg(short = 'p', long, action = ArgAction::Set, value_delimiter = ',')]
    pub epsilon: Vec<f64>,
    /// Square the loss of a linear C-SVC or epsilon-SVR, as LIBLINEAR does by default
    #[arg(long)]
    squared_hinge: bool,
    /// Penalise a linear machine's ‖w‖₁, which makes most weights zero; implies --squared-hinge and
    /// --weights-only
    #[arg(long)]
    l1: bool,
    /// Train a machine for each class, in place of one for each pair
    #[arg(long)]
    one_against_rest: bool,
    /// Keep only w and b of a linear model, without its support vectors
    #[arg(long)]
    weights_only: bool,
    /// Multiply C by W for one class; also written -wLABEL W, as in -w-1 5
    #[arg(long, value_name = "LABEL=W", allow_hyphen_values = true, value_parser = class_weight)]
    pub class_weight: Vec<(String, f64)>,
    /// Give every class the same total weight
    #[arg(long, conflicts_with = "class_weight")]
    pub balanced: bool,
    /// Fit probabilities too
    #[arg(short = 'b', long, value_name = "0|1", default_value = "0", action = ArgAction::Set, value_parser = switch(), hide_possible_values = true)]
    probabilities: bool,
    /// Standardise the features, and store that in the model. A regression's default C and epsilon
    /// then follow the spread of its targets. Categories stay 0 or 1, and large sparse data is
    /// not centred
    #[arg(long)]
    pub scale: bool,

    /// The algorithm
    #[arg(long, help_heading = "Solver", default_value = "auto", ignore_case = true, value_parser = backend())]
    backend: Backend,
    /// The largest KKT violation to accept [default: 0.001]
    #[arg(short = 'e', long, help_heading = "Solver")]
    tolerance: Option<f64>,
    /// Megabytes for stored kernel values
    #[arg(short = 'm', long, help_heading = "Solver", value_name = "MB", default_value_t = Trainer::DEFAULT_CACHE_BYTES as f64 / MEGABYTE, value_parser = positive)]
    cache: f64,
    /// Set aside rows that seem settled
    #[arg(short = 'h', long, help_heading = "Solver", value_name = "0|1", default_value = "1", action = ArgAction::Set, value_parser = switch(), hide_possible_values = true)]
    shrinking: bool,
    /// Seeds the shuffle that assigns rows to folds
    #[arg(long, help_heading = "Solver", default_value_t = 0)]
    seed: u64,
    /// Stop after this many seconds, without a model
    #[arg(long, help_heading = "Solver", value_name = "SECONDS", value_parser = seconds)]
    time_limit: Option<Duration>,

    /// Show no progress and no report
    #[arg(short, long, help_heading = "General")]
    pub quiet: bool,
    /// Print help
    #[arg(long, help_heading = "General", action = ArgAction::Help)]
    help: Option<bool>,
}

const MEGABYTE: f64 = (1 << 20) as f64;

#[derive(Clone, Copy, ValueEnum)]
enum Type {
    #[value(alias = "0", alias = "c_svc")]
    CSvc,
    #[value(alias = "1", alias = "nu_svc")]
    NuSvc,
    #[value(alias = "2", alias = "one_class")]
    OneClass,
    #[value(alias = "3", alias = "epsilon_svr")]
    EpsilonSvr,
    #[value(alias = "4", alias = "nu_svr")]
    NuSvr,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum KernelType {
    #[value(alias = "0")]
    Linear,
    #[value(alias = "1", alias = "poly")]
    Polynomial,
    #[value(alias = "2", alias = "rbf")]
    Gaussian,
    #[value(alias = "3")]
    Sigmoid,
    #[value(alias = "4")]
    Precomputed,
    Laplacian,
    Chi2,
    Intersection,
    Tanimoto,
}

impl Learning {
    pub fn is_precomputed(&self) -> bool {
        self.kernel == KernelType::Precomputed
    }

    /// The flag, if any, whose model LIBSVM's format cannot hold.
    pub fn beyond_libsvm(&self) -> Option<String> {
        let flag = self.one_against_rest.then_some("--one-against-rest");
        let flag = flag.or(self.weights_only.then_some("--weights-only"));
        let flag = flag.or(self.l1.then_some("--l1")).map(String::from);
        flag.or((!self.has_libsvm_kernel()).then(|| format!("-t {}", self.kernel(1.0).name())))
    }

    fn has_libsvm_kernel(&self) -> bool {
        use KernelType::{Gaussian, Linear, Polynomial, Precomputed, Sigmoid};
        matches!(self.kernel, Linear | Polynomial | Gaussian | Sigmoid | Precomputed)
    }

    /// LIBSVM's default for its own kernels. That would be far too small for others, as on histograms.
    pub fn default_gamma(&self) -> Gamma {
        if self.has_libsvm_kernel() { Gamma::Auto } else { Gamma::Scale }
    }

    pub fn kind(&self) -> Kind {
        self.usual_formulation().kind()
    }

    fn loss(&self) -> Loss {
        if self.squared_hinge || self.l1 { Loss::SquaredHinge } else { Loss::Hinge }
    }

    /// The formulation with the C and ε that were given, and defaults for the others.
    fn formulation(&self, cost: Option<f64>, data: &Dataset) -> Formulation {
        let mut formulation = self.usual_formulation();
        if self.scale {
            formulation = formulation.scaled_to_targets(data, self.loss());
        }
        if let Formulation::CSvc { c }
        | Formulation::EpsilonSvr { c, .. }
        | Formulation::NuSvr { c, .. } = &mut formulation
        {
            *c = cost.unwrap_or(*c);
        }
        if let Formulation::EpsilonSvr { epsilon, .. } = &mut formulation {
            *epsilon = *self.epsilon.first().unwrap_or(epsilon);
        }
        formulation
    }

    /// The formulation with LIBSVM's default C and ε.
    fn usual_formulation(&self) -> Formulation {
        let (c, epsilon, nu) = (1.0, 0.1, *self.nu.first().unwrap_or(&0.5));
        match self.svm_type {
            Type::CSvc => Formulation::CSvc { c },
            Type::NuSvc => Formulation::NuSvc { nu },
            Type::OneClass => Formulation::OneClass { nu },
            Type::EpsilonSvr => Formulation::EpsilonSvr { c, epsilon },
            Type::NuSvr => Formulation::NuSvr { c, nu },
        }
    }

    pub fn kernel(&self, gamma: f64) -> Kernel {
        let &Self { coef0, degree, .. } = self;
        match self.kernel {
            KernelType::Linear => Kernel::Linear,
            KernelType::Polynomial => Kernel::Polynomial { gamma, coef0, degree },
            KernelType::Gaussian => Kernel::Gaussian { gamma },
            KernelType::Sigmoid => Kernel::Sigmoid { gamma, coef0 },
            KernelType::Precomputed => Kernel::Precomputed,
            KernelType::Laplacian => Kernel::Laplacian { gamma },
            KernelType::Chi2 => Kernel::Chi2 { gamma },
            KernelType::Intersection => Kernel::Intersection,
            KernelType::Tanimoto => Kernel::Tanimoto,
        }
    }

    /// A trainer with every option but the classes' weights and order.
    pub fn trainer(&self, c: Option<f64>, kernel: Kernel, data: &Dataset) -> Trainer {
        Trainer::new(self.formulation(c, data), kernel)
            .loss(self.loss())
            .with(self.one_against_rest.then_some(Multiclass::OneAgainstRest), Trainer::multiclass)
            .with(self.l1.then_some(Regulariser::L1), Trainer::regulariser)
            .weights_only(self.weights_only || self.l1)
            .probabilities(self.probabilities)
            .backend(self.backend)
            .with(self.tolerance, Trainer::tolerance)
            .cache_bytes((self.cache * MEGABYTE) as usize)
            .shrinking(self.shrinking)
            .seed(self.seed)
            .with(self.time_limit, Trainer::time_limit)
    }
}

#[derive(Clone, Copy)]
pub enum Gamma {
    /// One over the number of features, which LIBSVM writes as 0.
    Auto,
    /// From the data's spread.
    Scale,
    Given(f64),
}

impl Gamma {
    pub fn value(self, learning: &Learning, file: &DataFile) -> f64 {
        match self {
            Self::Auto => file.default_gamma(),
            Self::Scale => learning.kernel(1.0).gamma_for(&file.data),
            Self::Given(gamma) => gamma,
        }
    }
}

impl FromStr for Gamma {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (text.to_ascii_lowercase().as_str(), text.parse()) {
            ("auto", _) | (_, Ok(0.0)) => Ok(Self::Auto),
            ("scale", _) => Ok(Self::Scale),
            (_, Ok(gamma)) => Ok(Self::Given(gamma)),
            _ => Err("expected a number, auto or scale"),
        }
    }
}

fn class_weight(text: &str) -> Result<(String, f64), &'static str> {
    let parsed = text
        .rsplit_once('=')
        .and_then(|(label, weight)| Some((label.to_owned(), weight.parse().ok()?)));
    parsed.ok_or("expected a label and a number, as in --class-weight spam=2 or -w1 2")
}

pub fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&value| value > 0.0).ok_or("expected a positive number")
}

/// Rewrites the two flags that no usual parser reads: `-wLABEL W`, and `-h`, which is help only without a value.
pub fn respell_libsvm_flags(args: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut args = args.peekable();
    let mut respelt: Vec<OsString> = Vec::new();
    while let Some(arg) = args.next_if(|arg| arg != "--") {
        let learning =
            respelt.iter().skip(1).any(|earlier| earlier == "train" || earlier == "tune");
        respelt.push(match arg.to_str().filter(|_| learning) {
            Some("-h") if args.peek().is_none_or(|value| value != "0" && value != "1") => {
                "--help".into()
            }
            Some(flag) if flag.len() > 2 && flag.starts_with("-w") => format!(
                "--class-weight={}={}",
                &flag[2..],
                args.next().unwrap_or_default().display()
            )
            .into(),
            _ => arg,
        });
    }
    respelt.extend(args);
    respelt
}
