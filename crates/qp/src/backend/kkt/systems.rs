//! The two KKT systems that a solve may use, which the methods share and a sequence of solves keeps.

use super::{Caller, Choice, Kkt};
use crate::api::{Backend, KktForm, Settings};
use crate::error::Error;
use crate::problem::Problem;
use crate::scalar::Scalar;

#[derive(Default)]
pub(crate) struct Systems<T> {
    /// The direct form, from when it is chosen until it is given its memory.
    choice: Option<Box<Choice<T>>>,
    direct: Option<Box<Kkt<T>>>,
    iterative: Option<Box<Kkt<T>>>,
    is_stale: bool,
    /// The form and the work that the last analysis found, and the order of that matrix.
    known: Option<(KktForm, f64, usize)>,
    /// The work after which conjugate gradients give up on one system, if there is a limit.
    pub most_iterative_work: Option<f64>,
}

impl<T: Scalar> Systems<T> {
    pub fn note_new_matrices(&mut self) {
        self.is_stale = true;
    }

    pub fn note_new_shape(&mut self) {
        (self.choice, self.direct, self.iterative) = (None, None, None);
    }

    fn reload(&mut self, problem: &Problem<T>) {
        if std::mem::take(&mut self.is_stale) {
            (self.choice, self.iterative) = (None, None);
            self.direct.take_if(|kkt| !kkt.reload(problem));
        }
    }

    /// The same as `direct_form`, with no analysis, if one was made of this problem or of one whose edits
    /// have neither doubled nor halved it.
    pub fn known_form(&self, problem: &Problem<T>) -> Option<(KktForm, f64)> {
        let (kind, cost, order) = self.known?;
        (order / 2..=2 * order).contains(&problem.lower.len()).then_some((kind, cost))
    }

    /// Keeps only what [`known_form`](Self::known_form) needs.
    pub fn duplicate(&self) -> Self {
        Self { known: self.known, ..Self::default() }
    }

    /// The cheapest direct form, and the work of one factorisation. The first call analyses the
    /// pattern, which costs about as much as a few factorisations of a very sparse problem.
    pub fn direct_form(&mut self, problem: &Problem<T>) -> (KktForm, f64) {
        self.reload(problem);
        if let Some(kkt) = &self.direct {
            return (kkt.kind, kkt.cost);
        }
        let choice = self.choice.get_or_insert_with(|| Box::new(Choice::direct(problem)));
        self.known = Some((choice.kind(), choice.cost, problem.lower.len()));
        (choice.kind(), choice.cost)
    }

    /// The direct system, with its memory.
    pub fn direct(
        &mut self,
        problem: &Problem<T>,
        settings: &Settings,
    ) -> Result<&mut Kkt<T>, Error> {
        self.reload(problem);
        let kkt = match self.direct.take() {
            Some(kkt) => kkt,
            None => {
                let choice =
                    self.choice.take().map_or_else(|| Choice::direct(problem), |made| *made);
                Box::new(Kkt::new(choice, problem, settings)?)
            }
        };
        Ok(self.direct.insert(kkt))
    }

    /// The system of the attempt that is running.
    pub fn get(&mut self, (problem, settings, monitor): Caller<T>) -> Result<&mut Kkt<T>, Error> {
        self.reload(problem);
        let most_work = self.most_iterative_work.unwrap_or(f64::INFINITY);
        let kkt = if monitor.backend() == Backend::ConjugateGradient {
            let kkt = match self.iterative.take() {
                Some(kkt) => kkt,
                None => Box::new(Kkt::new(Choice::iterative(problem), problem, settings)?),
            };
            self.iterative.insert(kkt)
        } else {
            self.direct(problem, settings)?
        };
        (kkt.exhausted, kkt.most_work) = (false, most_work);
        monitor.describe(|attempt| attempt.form = Some(kkt.kind));
        Ok(kkt)
    }
}
