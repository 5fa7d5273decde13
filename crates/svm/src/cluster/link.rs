//! The coordinator's end of the network.

use std::sync::Arc;

use qp::shard::Fault;
use serde::de::DeserializeOwned;

use super::message::{self, Message, Refusal};
use crate::error::Error;

/// Carries messages from the coordinator to the [nodes](super::Node), and their answers back.
///
/// Between two calls it may make new nodes, and divide the rows among them in another way. Training is fastest
/// if each has a fair sample of the rows. Several threads call it at once.
pub trait Network: Send + Sync {
    /// Returns each node's [answer](super::Node::answer), in the order of the nodes. There is one message for
    /// them all, or else one for each.
    ///
    /// # Errors
    /// [`Fault::Lost`] if a node has gone, or there is another number of nodes than of messages. Training then
    /// goes on with the nodes of the next call.
    fn exchange(&self, messages: &[Vec<u8>]) -> Result<Vec<Vec<u8>>, Fault>;
}

/// Why an exchange gave no answers.
pub(super) enum Trouble {
    Lost,
    Error(Error),
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<Trouble> for Fault {
    fn from(trouble: Trouble) -> Self {
        match trouble {
            Trouble::Lost => Self::Lost,
            Trouble::Error(error) => Self::Failed(error.to_string()),
        }
    }
}

/// Does `exchanges`, and does them again from the start if a node is lost.
pub(super) fn persevere<R>(mut exchanges: impl FnMut() -> Result<R, Trouble>) -> Result<R, Error> {
    for _ in 0..Fault::MAX_LOSSES {
        match exchanges() {
            Ok(answer) => return Ok(answer),
            Err(Trouble::Error(error)) => return Err(error),
            Err(Trouble::Lost) => {}
        }
    }
    Err(Error::Cluster(format!("a node was lost {} times in a row", Fault::MAX_LOSSES)))
}

#[derive(Clone)]
pub(super) struct Link {
    pub network: Arc<dyn Network>,
    /// The number of rows on all the nodes together.
    pub rows: usize,
}

impl Link {
    pub fn broadcast<A: DeserializeOwned>(&self, message: &Message) -> Result<Vec<A>, Trouble> {
        self.exchange(&[message.to_bytes()?])
    }

    /// Sends each node the message for its own rows.
    pub fn scatter<A: DeserializeOwned>(
        &self,
        message_for: impl Fn(&[usize]) -> Message,
    ) -> Result<Vec<A>, Trouble> {
        let messages = self.roster()?.into_iter().map(|rows| message_for(&rows).to_bytes());
        self.exchange(&messages.collect::<Result<Vec<_>, _>>()?)
    }

    /// Sends each node the message for the places in `rows` that hold its own. Returns those places.
    pub fn divide(
        &self,
        rows: &[usize],
        message_for: impl Fn(&[usize]) -> Message,
    ) -> Result<Vec<Vec<usize>>, Trouble> {
        let (roster, mut owners) = (self.roster()?, vec![0_u32; self.rows]);
        let mut places = vec![Vec::new(); roster.len()];
        for (node, own) in (0..).zip(roster) {
            own.into_iter().for_each(|row| owners[row] = node);
        }
        rows.iter().enumerate().for_each(|(place, &row)| places[owners[row] as usize].push(place));
        let messages = places.iter().map(|places| message_for(places).to_bytes());
        self.exchange::<()>(&messages.collect::<Result<Vec<_>, _>>()?)?;
        Ok(places)
    }

    /// Each node's rows.
    fn roster(&self) -> Result<Vec<Vec<usize>>, Trouble> {
        let roster: Vec<Vec<usize>> = self.broadcast(&Message::Roster)?;
        self.require_each_once(roster.iter().flatten().copied())?;
        Ok(roster)
    }

    pub fn require_each_once(&self, mut rows: impl Iterator<Item = usize>) -> Result<(), Error> {
        let mut seen = vec![false; self.rows];
        let odd =
            rows.find(|&row| seen.get_mut(row).is_none_or(|seen| std::mem::replace(seen, true)));
        let Some(row) = odd.or_else(|| seen.iter().position(|seen| !seen)) else { return Ok(()) };
        let cause = if row < self.rows { "must be on exactly one node" } else { "has no label" };
        Err(Error::Shape(format!("row {row} {cause}")))
    }

    fn exchange<A: DeserializeOwned>(&self, messages: &[Vec<u8>]) -> Result<Vec<A>, Trouble> {
        let answers = self.network.exchange(messages).map_err(|fault| match fault {
            Fault::Failed(cause) => Trouble::Error(Error::Cluster(cause)),
            _ => Trouble::Lost,
        })?;
        let (mut accepted, mut refusals) = (Vec::new(), Vec::new());
        for answer in answers {
            match message::read::<Result<A, Refusal>>(&answer)? {
                Ok(answer) => accepted.push(answer),
                Err(refusal) => refusals.push(refusal),
            }
        }
        // The least is the first faulty row, whichever node has it.
        Err(match refusals.into_iter().min() {
            None => return Ok(accepted),
            Some(Refusal::Value { row, cause }) => Error::Value { row, cause }.into(),
            Some(Refusal::Other(cause)) => Error::Cluster(cause).into(),
            Some(Refusal::Unknown) => Trouble::Lost,
        })
    }
}
