use std::fmt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde::Serialize;
use svm::io::ModelFile;

use crate::console::{Console, Report};
use crate::data::{load_labelled, margins};
use crate::options::Reading;
use crate::plot::{boundary, histogram, scatter};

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
    ensure!(
        text::extension(&output) == "svg" || text::is_standard_output(&output),
        "the picture is SVG, so name it *.svg"
    );
    console.reserve(&output, &[&args.model, &args.data])?;
    let file = ModelFile::load(&args.model)?;
    let data = load_labelled(&file, &args.data, &args.reading.options())?;

    let start = Instant::now();
    let (picture, svg) = if !args.margins && boundary::suits(&file.model, &data) {
        ("boundary", boundary::draw(&file, &data)?)
    } else if !args.margins && file.model.kind().is_regression() && data.labelled {
        ("predictions", scatter::draw(&file, &data)?)
    } else {
        ("margins", histogram::draw(&file.model, &data, &margins(&file, &data, &args.data)?)?)
    };
    let seconds = start.elapsed().as_secs_f64();
    text::save(&output, |out| Ok(out.write_all(svg.as_bytes())?))?;
    console.report(&Plotted {
        status: "plotted",
        seconds,
        picture,
        output: output.display().to_string(),
    })
}

impl Report for Plotted {}

impl fmt::Display for Plotted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Drew the {} in {}", self.picture, self.output)
    }
}
