use std::collections::HashMap;

use text::Quoted;

use super::{KINDS, machine_of};
use crate::data::rows::{Rows, try_push};
use crate::io::libsvm::words;
use crate::io::{Error, Input, ModelFile, Schema};
use crate::kernel::Kernel;
use crate::model::{Calibration, Kind, Machine, Model, pairs};

const KEYWORDS: [&str; 13] = [
    "svm_type",
    "kernel_type",
    "degree",
    "gamma",
    "coef0",
    "nr_class",
    "total_sv",
    "rho",
    "label",
    "probA",
    "probB",
    "prob_density_marks",
    "nr_sv",
];

pub(in crate::io) fn read(input: Input) -> Result<ModelFile, Error> {
    let (mut header, mut body) = (Header::default(), None::<Body>);
    input.for_each_line(|line, text| {
        let mut words = words::split(text).peekable();
        match (words.peek().copied(), &mut body) {
            (None, _) => Ok(()),
            (Some(_), Some(body)) => body.take_vector(words),
            (Some("SV"), None) => Body::new(&header).map(|started| body = Some(started)),
            (Some(keyword), None) => header.take(line, keyword, text),
        }
    })?;
    body.ok_or_else(|| Error::invalid("the model is truncated: it has no line \"SV\""))?.finish()
}

/// Each keyword's line, with its number. No count sizes an allocation until a list of that length has been read.
#[derive(Default)]
struct Header(HashMap<&'static str, (usize, String)>);

impl Header {
    fn take(&mut self, line: usize, keyword: &str, text: &str) -> Result<(), Error> {
        if keyword == "solver_type" {
            return Err(Error::invalid(
                "this is a LIBLINEAR model; predict with liblinear-predict, or train it again here with -t linear",
            ));
        }
        let Some(keyword) = KEYWORDS.into_iter().find(|known| known.eq_ignore_ascii_case(keyword))
        else {
            let hint =
                if keyword.starts_with('{') { "; a Karush model must be named *.json" } else { "" };
            return Err(Error::invalid(format!(
                "{} is not a keyword of a LIBSVM model{hint}",
                Quoted(keyword)
            )));
        };
        match self.0.insert(keyword, (line, text.to_owned())) {
            Some(_) => Err(Error::invalid(format!("{keyword} appears twice"))),
            None => Ok(()),
        }
    }

    fn has(&self, keyword: &str) -> bool {
        self.0.contains_key(keyword)
    }

    fn list<T>(
        &self,
        keyword: &str,
        length: usize,
        parse: impl Fn(&str) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let (line, text) = self
            .0
            .get(keyword)
            .ok_or_else(|| Error::invalid(format!("the header has no {keyword}")))?;
        let values: Result<Vec<T>, _> = words::split(text).skip(1).map(parse).collect();
        let values = values.and_then(|values| match values.len() {
            found if found == length => Ok(values),
            found => {
                Err(Error::invalid(format!("{keyword} has {found} values, and needs {length}")))
            }
        });
        values.map_err(|error| error.at_line(*line))
    }

    fn one<T>(&self, keyword: &str, parse: impl Fn(&str) -> Result<T, Error>) -> Result<T, Error> {
        Ok(self.list(keyword, 1, parse)?.remove(0))
    }

    fn kind(&self) -> Result<Kind, Error> {
        self.one("svm_type", |name| {
            let known = KINDS.iter().find(|kind| kind.0.eq_ignore_ascii_case(name));
            known
                .map(|kind| kind.1)
                .ok_or_else(|| Error::invalid(format!("{} is not a type of SVM", Quoted(name))))
        })
    }

    fn kernel(&self) -> Result<Kernel, Error> {
        let number = |keyword| self.one(keyword, words::number);
        self.one("kernel_type", |name| match name.to_ascii_lowercase().as_str() {
            "linear" => Ok(Kernel::Linear),
            "polynomial" => Ok(Kernel::Polynomial {
                gamma: number("gamma")?,
                coef0: number("coef0")?,
                degree: self.one("degree", words::whole)?,
            }),
            "rbf" => Ok(Kernel::Gaussian { gamma: number("gamma")? }),
            "sigmoid" => Ok(Kernel::Sigmoid { gamma: number("gamma")?, coef0: number("coef0")? }),
            "precomputed" => Ok(Kernel::Precomputed),
            _ => Err(Error::invalid(format!("{} is not a type of kernel", Quoted(name)))),
        })
    }

    /// One for each machine, or none.
    fn calibrations(&self, kind: Kind, machines: usize) -> Result<Vec<Calibration>, Error> {
        let numbers = |keyword, length| self.list(keyword, length, words::number);
        Ok(if kind == Kind::OneClass && self.has("prob_density_marks") {
            let marks = numbers("prob_density_marks", 10)?;
            vec![Calibration::Density { marks: std::array::from_fn(|at| marks[at]) }]
        } else if kind.is_regression() && self.has("probA") {
            vec![Calibration::Laplace { scale: numbers("probA", 1)?[0] }]
        } else if kind.is_classification() && self.has("probA") {
            let both = numbers("probA", machines)?.into_iter().zip(numbers("probB", machines)?);
            both.map(|(a, b)| Calibration::Sigmoid { a, b }).collect()
        } else {
            Vec::new()
        })
    }
}

struct Body {
    kind: Kind,
    kernel: Kernel,
    labels: Vec<f64>,
    /// How many vectors there are up to the end of each class. Other kinds have one group.
    ends: Vec<usize>,
    machines: Vec<Machine>,
    vectors: Rows,
    entries: Vec<(u32, f64)>,
    largest_index: Option<u32>,
    zero_based: bool,
}

impl Body {
    fn new(header: &Header) -> Result<Self, Error> {
        let kind = header.kind()?;
        let total: usize = header.one("total_sv", words::whole)?;
        let (mut labels, mut ends, mut machine_count) = (Vec::new(), vec![total], 1);
        if kind.is_classification() {
            let classes =
                header.one("nr_class", words::whole::<std::num::NonZeroU16>)?.get().into();
            labels = header.list("label", classes, words::number)?;
            ends = header.list("nr_sv", classes, words::whole)?;
            (1..classes)
                .for_each(|class| ends[class] = ends[class].saturating_add(ends[class - 1]));
            if ends[classes - 1] != total {
                return Err(Error::invalid(format!(
                    "nr_sv adds up to {}, but total_sv is {total}",
                    ends[classes - 1]
                )));
            }
            machine_count = classes * (classes - 1) / 2;
        }
        let rhos = header.list("rho", machine_count, words::number)?;
        let (mut sides, mut calibrations) =
            (pairs(labels.len()), header.calibrations(kind, machine_count)?.into_iter());
        let mut machines = Vec::new();
        machines.try_reserve_exact(machine_count)?;
        machines.extend(rhos.iter().map(|rho| Machine {
            classes: sides.next(),
            calibration: calibrations.next(),
            ..Machine::new(Vec::new(), Vec::new(), -rho)
        }));
        let (kernel, vectors, entries) = (header.kernel()?, Rows::default(), Vec::new());
        Ok(Self {
            kind,
            kernel,
            labels,
            ends,
            machines,
            vectors,
            entries,
            largest_index: None,
            zero_based: false,
        })
    }

    fn take_vector<'a>(&mut self, mut words: impl Iterator<Item = &'a str>) -> Result<(), Error> {
        let vector = self.vectors.len();
        let class = self.ends.partition_point(|&end| end <= vector);
        if class == self.ends.len() {
            return Err(Error::invalid(format!(
                "there are more support vectors than total_sv, {vector}"
            )));
        }
        let classes = if self.kind.is_classification() { self.labels.len() } else { 2 };
        for column in 0..classes - 1 {
            let too_few =
                || Error::invalid(format!("a support vector needs {} coefficients", classes - 1));
            let coefficient = words::number(
                words.next().filter(|word| !word.contains(':')).ok_or_else(too_few)?,
            )?;
            if coefficient != 0.0 {
                let machine = &mut self.machines[machine_of(classes, class, column)];
                try_push(&mut machine.support, vector)?;
                try_push(&mut machine.coefficients, coefficient)?;
            }
        }
        words::pairs(words, &mut self.entries)?;
        if matches!(self.kernel, Kernel::Precomputed) {
            self.entries = match self.entries[..] {
                [(0, serial)] if serial >= 1.0 && f64::from(serial as u32) == serial => {
                    vec![(serial as u32, 1.0)]
                }
                _ => {
                    return Err(Error::invalid(
                        "a precomputed kernel's support vector must be 0:s, for its serial number s",
                    ));
                }
            };
        }
        self.zero_based |= self.entries.first().is_some_and(|entry| entry.0 == 0);
        self.largest_index = self.largest_index.max(self.entries.last().map(|entry| entry.0));
        Ok(self.vectors.push(&self.entries)?)
    }

    fn finish(mut self) -> Result<ModelFile, Error> {
        let (found, total) = (self.vectors.len(), self.ends[self.ends.len() - 1]);
        if found < total {
            return Err(Error::invalid(format!(
                "the model is truncated: it has {found} of its {total} support vectors"
            )));
        }
        let schema = Schema { zero_based: self.zero_based, ..Schema::default() };
        if !self.zero_based {
            self.vectors.count_from_one();
        }
        let vectors = self.vectors.finish(
            self.largest_index.map_or(0, |index| index as usize + 1 - schema.first_index()),
        )?;
        let model = Model::builder(self.kind, self.kernel, vectors).classes(self.labels);
        Ok(ModelFile::new(model.build_with(self.machines, None)?, schema))
    }
}
