//! Decomposition with a gradient that is divided among several holders, such as a cluster's workers.
//!
//! The solver keeps x and solves each working set. The holders do the products with P, which are nearly all
//! the work. Name [`Backend::Decomposition`](crate::Backend::Decomposition) and give a
//! [`violation_tolerance`](crate::Settings::violation_tolerance): the solver then reads only the diagonal and
//! small blocks of P itself.
//!
//! ```
//! use qp::shard::{Fault, Part, Reply, Request, Shard, Shards};
//! use qp::{Backend, Hessian, Operator, Problem, Settings};
//! use std::sync::{Arc, Mutex};
//!
//! const N: usize = 3000;
//!
//! /// Pᵢⱼ = 2^−|i − j|. One holder has the even variables, and one the odd.
//! #[derive(Default)]
//! struct Fading(Mutex<Vec<(Vec<usize>, Shard)>>);
//!
//! impl Shards for Fading {
//!     fn deal(&self, part_of: &dyn Fn(&[usize]) -> Part) -> Result<(), Fault> {
//!         let owned = [0, 1].map(|first| Vec::from_iter((first..N).step_by(2)));
//!         *self.0.lock().unwrap() = owned.map(|own| (own.clone(), Shard::new(part_of(&own)))).into();
//!         Ok(())
//!     }
//!
//!     fn ask(&self, request: &Request) -> Result<Vec<Reply>, Fault> {
//!         let answer = |(own, shard): &mut (Vec<usize>, Shard)| {
//!             shard.answer(request, |places, product| {
//!                 let rows = Vec::from_iter(places.iter().map(|&place| own[place]));
//!                 self.multiply(&rows, request.columns(), request.steps(), product);
//!             })
//!         };
//!         Ok(self.0.lock().unwrap().iter_mut().map(answer).collect())
//!     }
//! }
//!
//! impl Operator<f64> for Fading {
//!     fn dim(&self) -> usize {
//!         N
//!     }
//!
//!     fn block(&self, rows: &[usize], columns: &[usize], block: &mut [f64]) {
//!         let distances = rows.iter().flat_map(|i| columns.iter().map(|j| i.abs_diff(*j)));
//!         block.iter_mut().zip(distances).for_each(|(p, k)| *p = if k < 60 { 1.0 / (1_u64 << k) as f64 } else { 0.0 });
//!     }
//!
//!     fn shards(&self) -> Option<&dyn Shards> {
//!         Some(self)
//!     }
//! }
//!
//! let problem = Problem::builder(Hessian::operator(Arc::new(Fading::default())), &[-1.0; N]).build()?;
//! let solution = problem.solve(&Settings::default().backend(Backend::Decomposition).violation_tolerance(1e-6))?;
//! assert!((solution.x[0] - 2.0 / 3.0).abs() < 1e-5 && (solution.x[1500] - 1.0 / 3.0).abs() < 1e-5);
//! # Ok::<(), qp::Error>(())
//! ```

pub use crate::backend::first_order::Shard;
pub use crate::problem::hessian::shards::{Fault, Part, Reply, Request, Shards};
