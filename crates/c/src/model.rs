//! Loads a saved support vector machine, and predicts with it.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::path::Path;

use svm::Features;
use svm::io::{Batch, Label, ModelFile};

use crate::error::*;
use crate::matrix::{View, karush_matrix};
use crate::pointers::{karush_buffer, karush_string, karush_svm};

/// What a karush_svm points to.
pub struct karush_svm_state {
    file: ModelFile,
    /// The label and the name of each class.
    classes: Vec<(f64, CString)>,
}

/// The sizes of a model.
#[repr(C)]
pub struct karush_svm_info {
    /// The numbers in a row. A table's column of text takes one for each of its categories, in the
    /// order of `schema.columns` in the model's file: 1 for the row's own, and 0 for the rest. A model
    /// in LIBSVM's format does not record its width, and also takes longer rows.
    pub features: i64,
    /// The classes: none in a regression, and +1 (normal) and -1 (outlier) in a one-class model.
    pub classes: i64,
    /// The decision values of a row.
    pub machines: i64,
    /// 1 if the model gives the classes' probabilities.
    pub has_probabilities: i32,
}

#[cfg(unix)]
fn path_of(path: karush_string<'_>) -> Result<&Path> {
    use std::os::unix::ffi::OsStrExt;
    Ok(Path::new(std::ffi::OsStr::from_bytes(path.bytes("the path")?)))
}

#[cfg(not(unix))]
fn path_of(path: karush_string<'_>) -> Result<&Path> {
    path.read("the path").map(Path::new)
}

impl karush_svm_state {
    fn load(path: &Path) -> Result<Self> {
        let file = ModelFile::load(path).map_err(|error| Fault::new(KARUSH_ERROR_FILE, error))?;
        let class = |(position, label): (usize, Label)| {
            let number = label.number().unwrap_or_else(|| file.model.classes()[position]);
            let name = CString::new(label.to_string())
                .map_err(|_| Fault::new(KARUSH_ERROR_FILE, "a class's name holds a zero byte"))?;
            Ok((number, name))
        };
        let classes = file.classes().into_iter().enumerate().map(class).collect::<Result<_>>()?;
        Ok(Self { file, classes })
    }

    /// The rows, checked and scaled as the model's training data was.
    fn batch(&self, rows: &View) -> Result<Batch<'_>> {
        let matrix = rows.to_matrix()?;
        if rows.is_dense() {
            let values = matrix.values();
            // `Features` cannot hold a missing cell.
            if values.iter().any(|value| value.is_nan()) {
                return Ok(Batch::from_rows(&self.file, values.chunks(rows.columns))?);
            }
            let features = Features::dense(rows.rows, rows.columns, values.to_vec())?;
            return Ok(Batch::from_features(&self.file, &features)?);
        }
        let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for (i, j, value) in matrix.entries() {
            starts.resize(i + 1, values.len());
            indices.push(j as u32);
            values.push(value);
        }
        starts.resize(rows.rows + 1, values.len());
        let features = Features::sparse(rows.columns, starts, indices, values)?;
        Ok(Batch::from_features(&self.file, &features)?)
    }
}

/// Loads a model: Karush's own if the name ends in .json, and otherwise LIBSVM's. Either may be
/// gzipped. On Windows the path is UTF-8. On an error, *svm is null.
#[unsafe(no_mangle)]
pub extern "C" fn karush_svm_load(
    path: karush_string,
    svm: Option<&mut MaybeUninit<karush_svm>>,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    guard(error, || karush_svm::create(svm, || karush_svm_state::load(path_of(path)?)))
}

/// Frees a model, which no thread may be using, or use afterwards. Null is allowed.
#[unsafe(no_mangle)]
#[allow(clippy::missing_safety_doc)]
pub unsafe extern "C" fn karush_svm_free(svm: karush_svm) -> karush_code {
    guard(None, || {
        // SAFETY: the caller promises that this is the handle's last use.
        unsafe { svm.destroy() };
        Ok(())
    })
}

/// Gives the sizes of a model.
#[unsafe(no_mangle)]
pub extern "C" fn karush_svm_describe(
    svm: karush_svm,
    info: Option<&mut MaybeUninit<karush_svm_info>>,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    guard(error, || {
        let karush_svm_state { file: ModelFile { model, .. }, classes } = svm.state()?;
        given("info", info)?.write(karush_svm_info {
            features: model.support_vectors().columns() as i64,
            classes: classes.len() as i64,
            machines: model.machines().len() as i64,
            has_probabilities: (model.is_calibrated() && !classes.is_empty()).into(),
        });
        Ok(())
    })
}

/// Gives a class's label, as predictions have it, and its name, as the training data had it.
/// Classes are counted from zero, in the order of their probabilities. The model owns the name.
#[unsafe(no_mangle)]
pub extern "C" fn karush_svm_class(
    svm: karush_svm,
    index: i64,
    label: Option<&mut MaybeUninit<f64>>,
    name: Option<&mut MaybeUninit<*const c_char>>,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    guard(error, || {
        let (classes, label, name) =
            (&svm.state()?.classes, given("label", label)?, given("name", name)?);
        let class = usize::try_from(index).ok().and_then(|index| classes.get(index));
        let (number, text) = class.ok_or_else(|| {
            let message = format!("index {index} is out of range for {} classes", classes.len());
            Fault::new(KARUSH_ERROR_DATA, message)
        })?;
        label.write(*number);
        name.write(text.as_ptr());
        Ok(())
    })
}

/// Writes each row's label, or its value in a regression. The rows are in the data's own units, and
/// the model applies any scaling. In a dense matrix, NaN is a missing cell. A label is the machines'
/// vote, which need not be the most probable class.
#[unsafe(no_mangle)]
pub extern "C" fn karush_svm_predict(
    svm: karush_svm,
    rows: Option<&karush_matrix>,
    labels: karush_buffer,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    guard(error, || {
        let (svm, rows) = (svm.state()?, given("X", rows)?.view("X")?);
        let labels = labels.room("labels", rows.rows)?;
        labels.fill(svm.file.model.predict(svm.batch(&rows)?.features())?);
        Ok(())
    })
}

/// Writes f(x) of each machine on each row, one row after another.
#[unsafe(no_mangle)]
pub extern "C" fn karush_svm_decision_values(
    svm: karush_svm,
    rows: Option<&karush_matrix>,
    values: karush_buffer,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    guard(error, || {
        let (svm, rows) = (svm.state()?, given("X", rows)?.view("X")?);
        let count = rows.rows.saturating_mul(svm.file.model.machines().len());
        values.room("values", count)?.fill(svm.batch(&rows)?.decision_values()?);
        Ok(())
    })
}

/// Writes each row's probability of each class, one row after another.
#[unsafe(no_mangle)]
pub extern "C" fn karush_svm_probabilities(
    svm: karush_svm,
    rows: Option<&karush_matrix>,
    probabilities: karush_buffer,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    guard(error, || {
        let (svm, rows) = (svm.state()?, given("X", rows)?.view("X")?);
        let count = rows.rows.saturating_mul(svm.classes.len());
        let room = probabilities.room("probabilities", count)?;
        room.fill(svm.batch(&rows)?.predict_probabilities()?.1);
        Ok(())
    })
}
