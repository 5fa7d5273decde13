//! The data and the parameters that all entrants share.

use std::{env, fs::File, io, path::Path};

use flate2::read::GzDecoder;
use linfa::prelude::*;
use ndarray::{Array1, Array2, Axis, Ix1, s};
use rand::{Rng, SeedableRng, rngs::SmallRng};

use crate::Result;

/// A classifier's targets are 1 and −1.
pub type Data = Dataset<f64, f64, Ix1>;

pub struct Workload {
    pub name: &'static str,
    pub source: Source,
    /// The numbers of rows to train on and to predict.
    pub rows: [usize; 2],
    pub c: f64,
    /// The Gaussian kernel's γ, or none for the linear kernel.
    pub gamma: Option<f64>,
    /// A regression's ε, or none for a classifier.
    pub epsilon: Option<f64>,
}

pub enum Source {
    /// Points in a cube of 20 dimensions, with a curved boundary and noise.
    Generated,
    /// The first rows of these files in `$KARUSH_DATA/libsvm`, taken as one.
    Public(&'static [&'static str]),
}

const fn classify(name: &'static str, source: Source, rows: usize, gamma: Option<f64>) -> Workload {
    Workload { name, source, rows: [rows, 2000], c: 1.0, gamma, epsilon: None }
}

pub const WORKLOADS: [Workload; 7] = [
    classify("generated, 200", Source::Generated, 200, Some(0.1)),
    classify("generated, 2,000", Source::Generated, 2000, Some(0.1)),
    classify("generated, 15,000", Source::Generated, 15_000, Some(0.1)),
    classify("a9a, 3,000", Source::Public(&["a9a"]), 3000, Some(0.05)),
    classify("a9a, 3,000, linear", Source::Public(&["a9a"]), 3000, None),
    classify("a9a, 32,561", Source::Public(&["a9a", "a9a.t"]), 32_561, Some(0.05)),
    Workload {
        name: "abalone, 3,133, ε-SVR",
        source: Source::Public(&["abalone_scale"]),
        rows: [3133, 1044],
        c: 10.0,
        gamma: Some(0.5),
        epsilon: Some(0.5),
    },
];

impl Workload {
    /// The training set and the test set.
    pub fn load(&self) -> Result<(Data, Data)> {
        let [train, test] = self.rows;
        let (x, y) = match self.source {
            Source::Generated => generate(train + test),
            Source::Public(files) => read(files, train + test)?,
        };
        let part = |from: usize, to: usize| {
            Dataset::new(x.slice(s![from..to, ..]).to_owned(), y.slice(s![from..to]).to_owned())
        };
        Ok((part(0, train), part(train, train + test)))
    }

    /// The accuracy, or a regression's R².
    pub fn score(&self, predicted: Array1<f64>, test: &Data) -> Result<f64> {
        if self.epsilon.is_some() {
            return Ok(predicted.r2(&test.targets)?);
        }
        let right = predicted.iter().zip(&test.targets).filter(|(a, b)| a == b).count();
        Ok(right as f64 / predicted.len() as f64)
    }
}

fn generate(rows: usize) -> (Array2<f64>, Array1<f64>) {
    let mut random = SmallRng::seed_from_u64(0);
    let x = Array2::from_shape_simple_fn((rows, 20), || random.gen_range(-1.0_f64..1.0));
    let y = x.map_axis(Axis(1), |x| {
        (x[0] + x[1] * x[2] + (3.0 * x[3]).sin() + random.gen_range(-0.5..0.5)).signum()
    });
    (x, y)
}

fn read(files: &[&str], rows: usize) -> Result<(Array2<f64>, Array1<f64>)> {
    let folder = Path::new(&env::var("KARUSH_DATA")?).join("libsvm");
    let mut text = String::new();
    for name in files {
        text +=
            &io::read_to_string(GzDecoder::new(File::open(folder.join(format!("{name}.gz")))?))?;
    }
    let (mut labels, mut entries) = (Vec::new(), Vec::new());
    for (row, line) in text.lines().take(rows).enumerate() {
        let mut words = line.split_whitespace();
        labels.push(words.next().ok_or("an empty line")?.parse()?);
        for word in words {
            let (column, value) = word.split_once(':').ok_or("an entry without a colon")?;
            entries.push((row, column.parse::<usize>()? - 1, value.parse()?));
        }
    }
    let columns = entries.iter().map(|entry| entry.1 + 1).max().ok_or("no features")?;
    let mut x = Array2::zeros((labels.len(), columns));
    entries.into_iter().for_each(|(row, column, value)| x[[row, column]] = value);
    Ok((x, labels.into()))
}
