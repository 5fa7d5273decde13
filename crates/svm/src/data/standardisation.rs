//! Features in units of their standard deviations.

use super::rows::Rows;
use super::statistics::{extents, merged};
use crate::data::{Dataset, Features};
use crate::error::Error;

/// Features are centred only if the result has at most this many values, or this many for each nonzero.
const FREE_FILL: usize = 1 << 24;
const FILL_PER_NONZERO: usize = 4;

/// Gives features a mean of 0 and a standard deviation of 1.
///
/// Large sparse data is only divided, since centring would make it dense. That changes no distance between rows.
///
/// ```
/// use svm::{Dataset, Features, Standardisation};
///
/// let data = Dataset::unlabelled(Features::from_rows(&[[10.0], [30.0]])?);
/// let scaled = Standardisation::fit(&data).transform(&Features::from_rows(&[[40.0]])?)?;
/// assert!((scaled.row(0).get(0) - 2.0).abs() < 1e-12);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(try_from = "Vec<Map>"))]
pub struct Standardisation(Vec<Map>);

/// x becomes (x − centre)/scale.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Map {
    feature: u32,
    centre: f64,
    scale: f64,
}

impl Standardisation {
    /// Measures every feature, counting each row by its weight.
    pub fn fit(data: &Dataset) -> Self {
        Self::fit_where(data, |_| true, |_| true)
    }

    /// Measures the `wanted` features on the `counted` rows.
    pub(crate) fn fit_where(
        data: &Dataset,
        counted: impl Fn(usize) -> bool,
        wanted: impl Fn(usize) -> bool,
    ) -> Self {
        let rows: Vec<_> = data.weighted_rows().filter(|row| counted(row.0)).collect();
        let mut extents = extents(data.features(), &rows);
        extents.retain(|extent| wanted(extent.feature));
        let nonzeros: usize = data.features().iter().map(|row| row.nonzeros().count()).sum();
        let centred =
            data.rows().saturating_mul(extents.len()) <= FREE_FILL.max(FILL_PER_NONZERO * nonzeros);
        let maps = extents.iter().map(|extent| {
            let varies = extent.min < extent.max && extent.deviation.is_normal();
            let (centre, scale) =
                if varies { (extent.mean, extent.deviation) } else { (extent.min, 1.0) };
            Map {
                feature: extent.feature as u32,
                centre: if centred { centre } else { 0.0 },
                scale,
            }
        });
        Self(maps.collect())
    }

    /// Standardises the features that were measured, and leaves any others as they are.
    ///
    /// # Errors
    /// If a value overflows, or the result does not fit in memory.
    pub fn transform(&self, features: &Features) -> Result<Features, Error> {
        features.require_finite()?;
        let centred: Vec<_> = self.0.iter().filter(|map| map.centre != 0.0).collect();
        let (mut rows, mut entries) = (Rows::default(), Vec::new());
        for row in features.iter() {
            let touched = merged(row, centred.iter().map(|&map| (map.feature as usize, map)));
            entries.clear();
            entries.extend(touched.map(|(feature, value, map)| {
                let map = map.or_else(|| self.map(feature));
                (feature as u32, map.map_or(value, |map| (value - map.centre) / map.scale))
            }));
            rows.push(&entries).map_err(|_| {
                Error::Unsupported("the standardised features do not fit in memory".into())
            })?;
        }
        rows.finish(features.columns().max(self.features()))
    }

    /// The value in the data's own units that a standardised one came from.
    pub fn restore(&self, feature: usize, value: f64) -> f64 {
        self.map(feature).map_or(value, |map| value * map.scale + map.centre)
    }

    /// One more than the last feature that was measured.
    pub(crate) fn features(&self) -> usize {
        self.0.last().map_or(0, |map| map.feature as usize + 1)
    }

    pub(super) fn measures(&self, feature: usize) -> bool {
        self.map(feature).is_some()
    }

    fn map(&self, feature: usize) -> Option<&Map> {
        self.0.binary_search_by_key(&feature, |map| map.feature as usize).ok().map(|at| &self.0[at])
    }
}

impl TryFrom<Vec<Map>> for Standardisation {
    type Error = &'static str;

    fn try_from(maps: Vec<Map>) -> Result<Self, Self::Error> {
        let valid = maps.is_sorted_by(|a, b| a.feature < b.feature)
            && maps.iter().all(|map| map.scale > 0.0);
        valid
            .then_some(Self(maps))
            .ok_or("a standardisation's features must ascend, and its scales be positive")
    }
}
