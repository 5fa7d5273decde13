//! What must hold for any bytes: a reader does not panic, and what it accepts can be used.

use qp::io::{Format, ProblemFile};
use svm::io::{DataFile, DataFormat, Input, ModelFile, ModelFormat, Ranges, ReadOptions};
use svm::{Features, Kernel, Kind, Machine, Model};

const SPARSE_ROWS: &[u8] = b"1 1:3 2:-1\n-1 2:4 7:0.5\n";
const TABLE: &[u8] = b"size,colour\n8,red\n";

/// A problem that is read is written as JSON and read back the same, and as QPS and LP if
/// they can hold it.
pub fn problem(bytes: &[u8], format: Format) {
    let Ok(text) = Input::new(bytes).into_string() else { return };
    let Ok(file) = ProblemFile::parse(&text, format) else { return };
    let written = |file: &ProblemFile, format| {
        let mut text = Vec::new();
        file.write(&mut text, format).map(|()| String::from_utf8(text).unwrap())
    };
    if let Ok(json) = written(&file, Format::Json) {
        let again = ProblemFile::parse(&json, Format::Json).unwrap();
        assert_eq!(written(&again, Format::Json).unwrap(), json);
    }
    if let Ok(qps) = written(&file, Format::Qps) {
        let again = ProblemFile::parse(&qps, Format::Qps).unwrap();
        assert_eq!((&again.variables, &again.rows), (&file.variables, &file.rows));
        assert_eq!(again.problem.linear_cost(), file.problem.linear_cost());
        assert_eq!(again.problem.bounds(), file.problem.bounds());
        assert!(again.problem.rows().entries().eq(file.problem.rows().entries()));
    }
    let mut renamed = file.clone();
    renamed.rename_for(Format::Lp);
    if let Ok(lp) = written(&renamed, Format::Lp) {
        let again = ProblemFile::parse(&lp, Format::Lp).unwrap();
        assert_eq!(again.variables, renamed.variables);
        assert_eq!(again.problem.linear_cost(), file.problem.linear_cost());
        assert_eq!(again.problem.bounds(), file.problem.bounds());
        // Two-sided rows have been split by now, so nothing more may change.
        let (first, second) = (
            &again,
            ProblemFile::parse(&written(&again, Format::Lp).unwrap(), Format::Lp).unwrap(),
        );
        assert_eq!(written(&second, Format::Json).unwrap(), written(first, Format::Json).unwrap());
    }
}

/// Training data gives the same rows when it is read again for prediction. The input's length
/// chooses the options.
pub fn data(bytes: &[u8], format: DataFormat) {
    let unusual = bytes.len().is_multiple_of(4);
    let precomputed = unusual && format == DataFormat::Libsvm;
    let mut options = ReadOptions::default().format(format).precomputed(precomputed);
    if unusual && format == DataFormat::Table {
        options = options.label("1").weight("2").text("3");
    }
    let Ok(mut file) = DataFile::read(Input::new(bytes), &options) else { return };
    assert_eq!(file.lines.len(), file.data.rows());
    file.unequal_scales();
    if precomputed || file.standardise().is_err() {
        return;
    }
    let no_vectors = file.data.features().select(&[]);
    let model = Model::builder(Kind::EpsilonSvr, Kernel::Gaussian { gamma: 1.0 }, no_vectors)
        .machine(Machine::new(Vec::new(), Vec::new(), 0.0));
    let model = ModelFile::new(model.build().unwrap(), file.schema);
    let again = model.read_data(Input::new(bytes), &options).unwrap();
    assert_eq!(again.data, file.data);
}

/// A model that is read predicts, and is written and read back.
pub fn model(bytes: &[u8], format: ModelFormat) {
    let Ok(file) = ModelFile::read(Input::new(bytes), format) else { return };
    let point = Features::from_rows(&[[1.0, -2.0]]).unwrap();
    let _ = file.model.predict_probabilities(&point);
    for (text, format) in [(SPARSE_ROWS, DataFormat::Libsvm), (TABLE, DataFormat::Table)] {
        if let Ok(data) = file.read_data(Input::new(text), &ReadOptions::default().format(format)) {
            let _ = (file.model.predict(data.data.features()), file.model.margins(&data.data));
        }
    }
    for target in [ModelFormat::Json, ModelFormat::Libsvm] {
        let mut text = Vec::new();
        if file.write(&mut text, target).is_ok() {
            let again = ModelFile::read(Input::new(&text[..]), target).unwrap();
            assert_eq!(again.model.classes(), file.model.classes());
            assert!(target != ModelFormat::Json || again.schema == file.schema);
        }
    }
}

/// Ranges that are read scale data into text that is data again.
pub fn ranges(bytes: &[u8]) {
    let Ok(ranges) = Ranges::read(Input::new(bytes)) else { return };
    let read = |text: &[u8]| DataFile::read(Input::new(text), &ReadOptions::default()).unwrap();
    let (data, mut scaled) = (read(SPARSE_ROWS), Vec::new());
    if ranges.write_scaled(&data, &mut scaled).is_ok() {
        assert_eq!(read(&scaled).data.rows(), data.data.rows());
    }
}
