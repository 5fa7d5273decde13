//! What the coordinator and the nodes say to each other, in postcard's wire format.

use qp::shard::{Part, Request};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::data::{Features, Row};
use crate::error::Error;
use crate::kernel::Kernel;

/// It comes first in every message, since the rest may change with any release.
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Rows are numbered as in the whole data. A `slot` names what a node keeps for one solve or one sum, until
/// another takes its place. Each comment gives the answer.
#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    /// The number of columns, and whether they are stored compressed. It refuses a value that is not finite.
    Shape,
    /// The node's rows.
    Roster,
    /// The mean of the node's rows, and their total weight.
    Mean(Weights),
    /// Their [spread](Kernel::spread).
    Spread { weights: Weights, kernel: Kernel, mean: Rows },
    /// Whether single precision suits the node's rows. It refuses a row that the kernel cannot take.
    Examine(Kernel),
    /// K(x, x) for each of `rows`.
    Diagonal { kernel: Kernel, rows: Vec<usize> },
    /// Those of these rows that the node has, and their features.
    Fetch(Vec<usize>),
    /// Nothing. It makes a shard whose variables stand for `rows`, of a problem with so many `variables`.
    Solve { slot: usize, rows: Vec<usize>, part: Box<Part>, variables: usize, cache_bytes: usize },
    /// The shard's reply. `terms` are the request's steps, by rows of the data.
    Ask { slot: usize, request: Request, terms: Terms },
    /// Nothing. It starts a sum at zero on each of `rows`.
    Sum { slot: usize, rows: Vec<usize> },
    /// Nothing.
    Add { slot: usize, terms: Terms },
    /// The sums.
    Total { slot: usize },
}

/// The node's rows with their weights, unless the data has none.
pub(super) type Weights = Option<(Vec<usize>, Vec<f64>)>;

/// The sum Σ cⱼK(·, xⱼ).
#[derive(Serialize, Deserialize)]
pub(super) struct Terms {
    pub kernel: Kernel,
    pub rows: Vec<usize>,
    pub features: Rows,
    pub coefficients: Vec<f64>,
}

/// Why a node gave no answer, with the most telling first.
#[derive(Serialize, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Refusal {
    Value {
        row: usize,
        cause: String,
    },
    Other(String),
    /// The message names a slot or a row that the node lacks, and so was meant for one that it has replaced.
    Unknown,
}

impl Message {
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        write(self)
    }
}

pub(super) fn write(content: &impl Serialize) -> Result<Vec<u8>, Error> {
    postcard::to_allocvec(&(VERSION, content)).map_err(malformed)
}

pub(super) fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    let (version, content): (&str, _) = postcard::take_from_bytes(bytes).map_err(malformed)?;
    if version != VERSION {
        return Err(Error::Cluster(format!(
            "the cluster mixes Karush {VERSION} and {version:.20}"
        )));
    }
    postcard::from_bytes(content).map_err(malformed)
}

fn malformed(error: postcard::Error) -> Error {
    Error::Cluster(format!("a message of the cluster is malformed: {error}"))
}

/// Feature vectors, in a form that can grow and be sent.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Rows {
    columns: usize,
    starts: Vec<usize>,
    /// `None` if the rows are dense.
    indices: Option<Vec<u32>>,
    values: Vec<f64>,
}

impl Rows {
    pub fn new(columns: usize, is_sparse: bool) -> Self {
        Self { columns, starts: vec![0], indices: is_sparse.then(Vec::new), values: Vec::new() }
    }

    pub fn of(features: &Features, rows: impl IntoIterator<Item = usize>) -> Self {
        let mut copy = Self::new(features.columns(), features.is_sparse());
        rows.into_iter().for_each(|row| copy.push(features.row(row)));
        copy
    }

    /// A copy of some of its own rows.
    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let mut copy = Self::new(self.columns, self.indices.is_some());
        rows.into_iter().for_each(|row| copy.push(self.row(row)));
        copy
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Only sparse rows can take a sparse `row`.
    pub fn push(&mut self, row: Row) {
        match &mut self.indices {
            Some(indices) => row.nonzeros().for_each(|(column, x)| {
                indices.push(column as u32);
                self.values.push(x);
            }),
            None => self.values.extend_from_slice(row.values),
        }
        self.starts.push(self.values.len());
    }

    fn row(&self, row: usize) -> Row<'_> {
        let span = self.starts[row]..self.starts[row + 1];
        let indices = self.indices.as_ref().map(|indices| &indices[span.clone()]);
        Row { indices, values: &self.values[span] }
    }

    pub fn iter(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.len()).map(|row| self.row(row))
    }

    pub fn into_features(self) -> Result<Features, Error> {
        match self.indices {
            Some(indices) => Features::sparse(self.columns, self.starts, indices, self.values),
            None => Features::dense(self.starts.len() - 1, self.columns, self.values),
        }
    }
}
