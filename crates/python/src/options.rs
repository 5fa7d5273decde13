//! Keyword arguments, read so that a bad one raises an error that names it.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::{Result, invalid};

/// Each option is taken out as it is read, so that those left over are unknown.
pub struct Options<'py>(Bound<'py, PyDict>);

impl<'py> Options<'py> {
    pub fn new(given: &Bound<'py, PyDict>) -> PyResult<Self> {
        given.copy().map(Self)
    }

    /// The option, unless it is absent or `None`.
    pub fn optional<T: Described + FromPyObjectOwned<'py>>(&self, name: &str) -> Result<Option<T>> {
        let Some(value) = self.0.get_item(name)? else { return Ok(None) };
        self.0.del_item(name)?;
        let refusal = |_| invalid(format!("{name} must be {}, not {value:?}", T::DESCRIPTION));
        value.extract::<Option<T>>().map_err(refusal)
    }

    pub fn required<T: Described + FromPyObjectOwned<'py>>(&self, name: &str) -> Result<T> {
        let refusal = || invalid(format!("{name} must be {}, not None", T::DESCRIPTION));
        self.optional(name)?.ok_or_else(refusal)
    }

    /// Passes the option, if it was given, to one of a builder's methods.
    pub fn apply<B, T: Described + FromPyObjectOwned<'py>>(
        &self,
        builder: B,
        name: &str,
        set: fn(B, T) -> B,
    ) -> Result<B> {
        Ok(self.optional(name)?.into_iter().fold(builder, set))
    }

    pub fn backend(&self) -> Result<qp::Backend> {
        Ok(self.optional::<String>("backend")?.as_deref().unwrap_or("auto").parse()?)
    }

    pub fn refuse_the_rest(self) -> PyResult<()> {
        self.0.iter().next().map_or(Ok(()), |(name, _)| {
            Err(PyTypeError::new_err(format!("there is no setting named {name:?}")))
        })
    }
}

/// The type of an option, in words for an error.
pub trait Described {
    const DESCRIPTION: &str;
}

macro_rules! describe {
    ($($kind:ty),+ => $description:literal) => {
        $(impl Described for $kind { const DESCRIPTION: &str = $description; })+
    };
}

describe!(bool => "True or False");
describe!(Py<PyAny> => "callable");
describe!(f64 => "a number");
describe!(String => "a string");
describe!(u32, u64, usize => "a whole number that is not negative");
