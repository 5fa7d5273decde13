//! What `train` and `tune` share: their files, the run with its progress bar, and the saved model.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use anyhow::{Result, anyhow, bail, ensure};
use serde::Serialize;
use svm::io::{DataFile, DataFormat, ModelFile, ModelFormat, ReadOptions, Role};
use svm::{Backend, ClassOrder, ClassWeights, Dataset, Kernel, Kind, Model, Trainer};
use text::{Quoted, count};

use crate::console::{self, Console, Report};
use crate::description::Description;
use crate::dual;
use crate::interrupt::Interrupt;
use crate::layout::duration;
use crate::options::{Folding, Folds, Learning, Reading, With};
use crate::progress::Bar;
use crate::unsolved::Unsolved;

#[derive(clap::Args)]
pub struct Files {
    /// A table (*.csv, *.tsv) or data in LIBSVM's format, gzipped or not; - is standard input
    data: PathBuf,
    /// The model to write: Karush's format if named *.json, and otherwise LIBSVM's
    /// [default, in the current folder: DATA.model, or DATA.model.json for a table or a model that
    /// LIBSVM's format cannot hold]
    model: Option<PathBuf>,
}

/// Training data that has been read and found fit for its machine and its model file.
pub struct Job<'a> {
    pub file: DataFile,
    data_path: &'a Path,
    model_path: PathBuf,
    learning: &'a Learning,
    folding: &'a Folding,
    started: Instant,
}

impl<'a> Job<'a> {
    /// `console` is given only if a model will be saved.
    pub fn open(
        files: &'a Files,
        learning: &'a Learning,
        folding: &'a Folding,
        reading: &Reading,
        console: Option<&mut Console>,
    ) -> Result<Self> {
        ensure!(
            !(learning.scale && learning.is_precomputed()),
            "a precomputed kernel cannot be scaled"
        );
        let (kind, kernel) = (learning.kind(), learning.kernel(1.0));
        ensure!(
            !learning.scale || kernel.takes_negative_features(),
            "--scale centres the features, but the {} kernel takes no negative values; leave it out, or use karush scale -l 0 first",
            kernel.name()
        );
        // LIBSVM's format holds labels only as numbers, so for it 007 stays 7.
        let as_numbers = kind.is_classification()
            && files.model.as_deref().map(ModelFormat::of) == Some(ModelFormat::Libsvm);
        let options = folding
            .add_to(reading.options())
            .with((!as_numbers).then_some(kind), ReadOptions::kind);
        let mut file =
            DataFile::load(&files.data, &options.precomputed(learning.is_precomputed()))?;
        console::warn_about(&files.data, &file.warnings);
        fit_labels_to(kind, &mut file)?;
        if folding.in_order {
            file.data = file.data.with_times(file.lines.iter().map(|&line| line as f64))?;
        }
        file.check_domain(&kernel).map_err(|error| error.in_file(&files.data))?;

        let model_path = files.model.clone().unwrap_or_else(|| {
            let name =
                files.data.file_name().filter(|&name| name != "-").unwrap_or("stdin".as_ref());
            let own_format = learning.scale
                || learning.beyond_libsvm().is_some()
                || !file.schema.columns.is_empty();
            format!("{}.model{}", name.display(), if own_format { ".json" } else { "" }).into()
        });
        let saves = console.is_some();
        if let Some(console) = console {
            ensure!(
                DataFormat::of(&model_path) != DataFormat::Table,
                "{} is named as a table, and will not be overwritten by a model",
                model_path.display()
            );
            console.reserve(&model_path, &[&files.data])?;
        }
        let started = Instant::now();
        if learning.scale {
            file.standardise()?;
        }
        if saves {
            if let (Some(flag), ModelFormat::Libsvm) =
                (learning.beyond_libsvm(), ModelFormat::of(&model_path))
            {
                bail!("LIBSVM's model format cannot hold a model of {flag}; name the model *.json");
            }
            let classes = if kind.is_classification() { file.data.labels() } else { &[] };
            ModelFormat::of(&model_path).check(&file.schema, classes)?;
        }
        Ok(Self { file, data_path: &files.data, model_path, learning, folding, started })
    }

    /// Runs `work` under a progress bar and Ctrl-C. Bad input is the outer error, and no model is the inner.
    pub fn run<T>(
        &mut self,
        c: Option<f64>,
        kernel: Kernel,
        work: impl FnOnce(&Trainer, &Dataset) -> Result<T, svm::Error>,
    ) -> Result<Result<T, Unsolved>> {
        if matches!(
            kernel,
            Kernel::Gaussian { .. } | Kernel::Laplacian { .. } | Kernel::Polynomial { .. }
        ) && !self.learning.scale
        {
            self.check_scales();
        }
        let order = match ModelFormat::of(&self.model_path) {
            ModelFormat::Libsvm => ClassOrder::FirstSeen,
            _ => ClassOrder::Ascending,
        };
        let (interrupt, bar) = (Interrupt::catch()?, Bar::for_training(!self.learning.quiet)?);
        let counts = Arc::new([0, 0].map(AtomicUsize::new));
        let latest = Arc::clone(&counts);
        let trainer = self
            .learning
            .trainer(c, kernel, &self.file.data)
            .class_order(order)
            .class_weights(self.class_weights())
            .on_progress(move |progress| {
                bar.show_training(progress);
                latest[0].store(progress.solved, Relaxed);
                latest[1].store(progress.total, Relaxed);
                interrupt.flow()
            });
        work(&trainer, &self.file.data).map(Ok).or_else(|error| {
            let counts = counts.each_ref().map(|count| count.load(Relaxed));
            let unsolved = Unsolved::new(error, &self.file, counts, self.seconds());
            unsolved.map(Err).map_err(|error| self.restate(error))
        })
    }

    pub fn write_duals(
        mut self,
        c: Option<f64>,
        kernel: Kernel,
        path: &Path,
        console: &mut Console,
    ) -> Result<dual::Written> {
        let trainer =
            self.learning.trainer(c, kernel, &self.file.data).class_weights(self.class_weights());
        let duals = trainer.duals(&self.file.data).map_err(|error| self.restate(error))?;
        dual::write(&duals, &self.file, path, self.data_path, console)
    }

    /// Describes the folds that were used, and warns if they are fewer than were `asked` for.
    pub fn folds(&mut self, used: &[Vec<usize>], asked: usize) -> Folds {
        let folds = self.folding.describe(used);
        if let Some(warning) = folds.shortfall(asked) {
            self.warn(warning);
        }
        folds
    }

    pub fn seconds(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    pub fn save(mut self, model: Model) -> Result<Trained> {
        let seconds = self.seconds();
        let file = ModelFile::new(model, std::mem::take(&mut self.file.schema));
        file.save(&self.model_path)?;
        let description = Description::new(&file, false);
        let runs = || description.machines.iter().filter_map(|machine| machine.training.as_ref());
        if runs().any(|run| !run.convex) {
            self.warn(
                "this kernel need not be convex, so the model is a stationary point and may not be the optimum",
            );
        }
        let is_plain = |column: &svm::io::Column| column.role == Role::Number;
        if ModelFormat::of(&self.model_path) == ModelFormat::Libsvm
            && !file.schema.columns.iter().rev().skip(1).all(is_plain)
        {
            self.warn(
                "LIBSVM's format holds no columns, so predict will need the same --label, --weight and --ignore",
            );
        }
        Ok(Trained {
            status: "trained",
            backend: runs().max_by_key(|run| run.iterations).map(|run| run.backend),
            seconds,
            iterations: runs().map(|run| run.iterations).sum(),
            objective: runs().map(|run| run.objective).sum(),
            model: self.model_path.display().to_string(),
            rows: self.file.data.rows(),
            description,
            warnings: self.file.warnings,
        })
    }

    pub fn warn(&mut self, warning: impl fmt::Display) {
        console::warn(&warning);
        self.file.warnings.push(warning.to_string());
    }

    fn check_scales(&mut self) {
        if let Some((wide, narrow, ratio)) = self.file.unequal_scales() {
            let name = self.file.schema.feature_names();
            self.warn(format!(
                "feature {} spans {ratio:.0} times the range of feature {}, and will swamp it in the kernel; try --scale",
                Quoted(&name(wide)),
                Quoted(&name(narrow))
            ));
        }
    }

    fn class_weights(&mut self) -> ClassWeights {
        let mut given = Vec::new();
        for (name, weight) in &self.learning.class_weight {
            match self
                .file
                .schema
                .label_named(name)
                .filter(|label| self.file.data.labels().contains(label))
            {
                Some(label) => given.push((label, *weight)),
                None => self.warn(format!(
                    "no row has the label {}, so its weight is not used",
                    Quoted(name)
                )),
            }
        }
        if !given.is_empty() && self.learning.kind() == Kind::NuSvc {
            self.warn("LIBSVM ignores -w on a nu-SVC, but here it weights the class's rows");
        }
        match self.learning.balanced {
            true => ClassWeights::Balanced,
            false if given.is_empty() => ClassWeights::Equal,
            false => ClassWeights::Given(given),
        }
    }

    /// Restates an error in the file's own lines and labels.
    fn restate(&self, error: svm::Error) -> anyhow::Error {
        let DataFile { schema, lines, .. } = &self.file;
        let at = |row: usize, cause: &dyn fmt::Display| {
            svm::io::Error::invalid(cause).at_line(lines[row]).in_file(self.data_path)
        };
        let label_column = schema.columns.iter().position(|column| column.role == Role::Label);
        let source = label_column.map_or(String::new(), |at| {
            format!(
                " (the labels are {}, unless --label chooses another)",
                Quoted(&schema.column_name(at))
            )
        });
        match error {
            svm::Error::Value { row, cause } => at(row, &cause).into(),
            svm::Error::FractionalLabel { row, .. } => {
                at(row, &format_args!("{error}: -s 3 or -s 4{source}")).into()
            }
            svm::Error::SingleClass | svm::Error::TooManyClasses { .. } => {
                anyhow!("{error}{source}")
            }
            svm::Error::InfeasibleNu { labels, .. } | svm::Error::NoMargin { labels }
                if !schema.class_names.is_empty() =>
            {
                let [first, second] =
                    labels.map(|label| format!("{label} is {}", Quoted(&schema.label_name(label))));
                anyhow!("{error} (class {first} and class {second})")
            }
            error => anyhow!("{error}"),
        }
    }
}

fn fit_labels_to(kind: Kind, file: &mut DataFile) -> Result<()> {
    if kind == Kind::OneClass {
        // It predicts +1 and −1, to which labels of text say nothing.
        if !std::mem::take(&mut file.schema.class_names).is_empty() {
            for column in file.schema.columns.iter_mut().filter(|column| column.role == Role::Label)
            {
                column.role = Role::Ignored;
            }
            file.data.forget_labels();
        }
        return Ok(());
    }
    ensure!(file.labelled, "only a one-class SVM (-s 2) trains without labels");
    ensure!(
        kind.is_classification() || file.schema.class_names.is_empty(),
        "regression needs labels that are numbers, but these are text, such as {}; -s 0 classifies them, and --label chooses another column",
        Quoted(&file.schema.class_names[0])
    );
    Ok(())
}

#[derive(Serialize)]
pub struct Trained {
    status: &'static str,
    /// The back end of the machine that took the most iterations.
    backend: Option<Backend>,
    seconds: f64,
    iterations: usize,
    objective: f64,
    model: String,
    rows: usize,
    #[serde(flatten)]
    description: Description,
    warnings: Vec<String>,
}

impl Report for Trained {}

impl fmt::Display for Trained {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let backend = self.backend.map_or(String::new(), |backend| format!(" by {backend}"));
        let run = format!("{} in {}{backend}", count(self.rows, "row"), duration(self.seconds));
        self.description.overview().pair("trained", run).pair("saved", &self.model).fmt(f)?;
        self.description.write_machines(f)
    }
}
