//! Why there is no model, or no prediction.

use qp::Status;

/// Bad input, or training that ended without a model. Rows and columns count from zero.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Arrays whose sizes or indices do not fit together.
    #[error("{0}")]
    Shape(String),

    /// A feature, label or weight that cannot be used.
    #[error("row {row}: {cause}")]
    Value {
        /// The row that holds the value.
        row: usize,
        /// What is wrong with it.
        cause: String,
    },

    /// A parameter outside its range.
    #[error("{name} must be {expected}, not {value}")]
    Parameter {
        /// The parameter's usual name.
        name: &'static str,
        /// The value given.
        value: f64,
        /// The values allowed.
        expected: &'static str,
    },

    /// No row has a positive weight.
    #[error("there is nothing to train on: there are no rows, or their weights are all zero")]
    NoRows,

    /// Classification was asked of a single class.
    #[error(
        "there is only one class; classification needs two, and a one-class SVM finds outliers with one"
    )]
    SingleClass,

    /// Classification was asked of labels that are not whole numbers.
    #[error(
        "the label {label} is not a whole number; use regression (epsilon-SVR or nu-SVR) to predict a quantity"
    )]
    FractionalLabel {
        /// The first row with such a label.
        row: usize,
        /// Its label.
        label: f64,
    },

    /// More classes than one machine for each pair can serve.
    #[error(
        "{classes} classes are more than the limit of {limit}; use regression to predict a quantity"
    )]
    TooManyClasses {
        /// The number of distinct labels.
        classes: usize,
        /// The most that are allowed.
        limit: usize,
    },

    /// A ν-SVC whose ν no pair of multipliers can meet.
    #[error("nu = {nu} is infeasible for classes {} and {}: with their weights it can be at most {largest}", .labels[0], .labels[1])]
    InfeasibleNu {
        /// The ν given.
        nu: f64,
        /// The two classes.
        labels: [f64; 2],
        /// Twice the smaller class's share of the two.
        largest: f64,
    },

    /// A ν-SVC whose optimum is w = 0, to within rounding.
    #[error("nu is too small to leave a margin between classes {} and {}; raise it", .labels[0], .labels[1])]
    NoMargin {
        /// The two classes.
        labels: [f64; 2],
    },

    /// No hard margin exists.
    #[error("{0}")]
    NotSeparable(Overlap),

    /// A kernel whose Gram matrix is not finite, symmetric and positive semidefinite.
    #[error("the kernel is not valid on this data: {0}")]
    InvalidKernel(String),

    /// A machine whose f = Σ cᵢK(xᵢ, x) + b cannot be computed to the tolerance, since its terms are
    /// so large.
    #[error(
        "rounding moves a prediction by {violation:.1e}, since it sums kernel values up to \
         {kernel_value:.0e} times multipliers up to {multiplier:.0e}; scale the features, lower C \
         or loosen the tolerance"
    )]
    Rounding {
        /// The largest violation of the KKT conditions, in the units of the tolerance.
        violation: f64,
        /// The largest kernel value among the machine's rows.
        kernel_value: f64,
        /// The largest |cᵢ|.
        multiplier: f64,
    },

    /// Training ended before it met its tolerance.
    #[error("training ended early ({status}), with a largest KKT violation of {violation:.3e}{}", remedy(*.status))]
    Stopped {
        /// A limit, the caller's request, or a stall.
        status: Status,
        /// How far from optimal the unfinished machine was, in the units of the
        /// [tolerance](crate::Trainer::tolerance).
        violation: f64,
    },

    /// Parts that do not make a model.
    #[error("inconsistent model: {0}")]
    InvalidModel(String),

    /// Something that this model or trainer cannot do.
    #[error("{0}")]
    Unsupported(String),

    /// The nodes of a cluster cannot be reached, or cannot work together.
    #[error("{0}")]
    Cluster(String),

    /// The solver refused the problem, as when the chosen back end cannot hold it.
    #[error(transparent)]
    Solver(#[from] qp::Error),
}

fn remedy(status: Status) -> &'static str {
    match status {
        Status::Inaccurate => {
            "; rounding is in the way, so scale the features or loosen the tolerance"
        }
        _ => "",
    }
}

/// The proof that two classes have no hard margin: a point that lies in both convex hulls, in the
/// kernel's feature space, to within rounding.
///
/// [`equal_rows`](Self::equal_rows) proves that the overlap is exact, and
/// [`only_to_rounding`](Self::only_to_rounding) that it is not. With neither, it may be either.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Overlap {
    /// The two classes. The second is NaN where it stands for all the rest.
    pub labels: [f64; 2],
    /// The rows to blame, in ascending order.
    pub rows: Vec<usize>,
    /// Each row's weight in the common point. They sum to one within each class.
    pub weights: Vec<f64>,
    /// Whether the rows are two with the same features, which no kernel can separate.
    pub equal_rows: bool,
    /// Whether a margin is known to exist, but is too thin to compute. That is so for a Gaussian,
    /// Laplacian, χ² or Tanimoto kernel on distinct rows. Scaled features or a larger γ widen it.
    pub only_to_rounding: bool,
}

impl std::fmt::Display for Overlap {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        const SHOWN: usize = 10;
        let ([first, second], count) = (self.labels, self.rows.len());
        let rows: Vec<String> = self.rows.iter().take(SHOWN).map(usize::to_string).collect();
        let more =
            if count > SHOWN { format!(" and {} more", count - SHOWN) } else { String::new() };
        let sides = match second.is_nan() {
            true => format!("class {first} from the rest"),
            false => format!("classes {first} and {second}"),
        };
        let meet = "to within rounding, their convex hulls meet at";
        let (finding, advice) = match (self.equal_rows, self.only_to_rounding) {
            (true, _) => (
                "the features are equal in",
                "no kernel can separate those, so use a finite C or correct the labels",
            ),
            (_, true) => (
                meet,
                "this kernel separates distinct rows, so scale the features, use a larger gamma if it has one, or use a finite C",
            ),
            _ => (meet, "use a finite C or another kernel"),
        };
        let rows = rows.join(", ");
        write!(f, "no hard margin separates {sides}: {finding} rows {rows}{more}; {advice}")
    }
}

/// Refuses the parameter unless it is `valid`.
pub(crate) fn require(
    valid: bool,
    name: &'static str,
    value: f64,
    expected: &'static str,
) -> Result<(), Error> {
    if valid { Ok(()) } else { Err(Error::Parameter { name, value, expected }) }
}

pub(crate) fn require_positive(name: &'static str, value: f64) -> Result<(), Error> {
    require(value > 0.0 && value.is_finite(), name, value, "positive and finite")
}

pub(crate) fn require_not_negative(name: &'static str, value: f64) -> Result<(), Error> {
    require(value >= 0.0 && value.is_finite(), name, value, "finite and not negative")
}
