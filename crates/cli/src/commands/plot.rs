use std::fmt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use serde::Serialize;
use svm::io::{Batch, ModelFile};
use svm::plot::Plot;

use crate::console::{Console, Report};
use crate::data::{load_labelled, locate};
use crate::options::{Reading, With};

#[derive(clap::Args)]
pub struct Args {
    /// A model in Karush's format (*.json) or LIBSVM's
    model: PathBuf,
    /// The data to draw
    data: PathBuf,
    /// The SVG file to write; - is standard output [default: MODEL.svg]
    output: Option<PathBuf>,
    /// Draw the distribution of margins in place of a boundary, or of a regression's predictions
    #[arg(long)]
    margins: bool,
    #[command(flatten)]
    reading: Reading,
}

#[derive(Serialize)]
struct Plotted {
    status: &'static str,
    seconds: f64,
    picture: &'static str,
    output: String,
}

pub fn run(args: &Args, console: &mut Console) -> Result<ExitCode> {
    let default = || format!("{}.svg", args.model.file_name().unwrap_or_default().display()).into();
    let output: PathBuf = args.output.clone().unwrap_or_else(default);
    console.reserve(&output, &[&args.model, &args.data])?;
    let file = ModelFile::load(&args.model)?;
    let data = load_labelled(&file, &args.data, &args.reading.options())?;

    let start = Instant::now();
    let rows = Batch::from_data(&file, &data)?;
    let plot = Plot::new(&rows).margins(args.margins);
    let picture = plot
        .with(data.labelled.then(|| data.data.labels()), Plot::labels)
        .draw()
        .map_err(|error| locate(error, &data, &args.data))?;
    let seconds = start.elapsed().as_secs_f64();
    picture.save(&output)?;
    console.report(&Plotted {
        status: "plotted",
        seconds,
        picture: picture.view().name(),
        output: output.display().to_string(),
    })
}

impl Report for Plotted {}

impl fmt::Display for Plotted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Drew the {} in {}", self.picture, self.output)
    }
}
