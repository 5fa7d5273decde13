//! The coordinator's end of the network.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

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

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) struct Link {
    network: Arc<dyn Network>,
    /// The number of rows on all the nodes together.
    rows: usize,
    /// Kept until a loss. If it is out of date, a node refuses a row that it lacks, which counts as a loss.
    roster: Mutex<Option<Arc<Roster>>>,
}

/// Which node has each row.
pub(super) struct Roster {
    pub nodes: usize,
    owners: Vec<u32>,
}

impl Roster {
    /// The value for each of `rows`, from each node's list of those for its own.
    pub fn merged(&self, rows: &[usize], lists: Vec<Vec<f64>>) -> Result<Vec<f64>, Trouble> {
        let mut lists = Vec::from_iter(lists.into_iter().map(Vec::into_iter));
        let values = rows.iter().map(|&row| lists.get_mut(self.owners[row] as usize)?.next());
        values.collect::<Option<_>>().ok_or(Trouble::Lost)
    }
}

impl Link {
    pub fn new(network: Arc<dyn Network>, rows: usize) -> Self {
        Self { network, rows, roster: Mutex::default() }
    }

    pub fn broadcast<A: DeserializeOwned>(&self, message: &Message) -> Result<Vec<A>, Trouble> {
        self.exchange(&[message.to_bytes()?])
    }

    /// Sends each node the message for the places in `rows` that hold its own.
    pub fn divide<A: DeserializeOwned>(
        &self,
        roster: &Roster,
        rows: impl Iterator<Item = usize>,
        message_for: impl Fn(Vec<usize>) -> Message,
    ) -> Result<Vec<A>, Trouble> {
        let mut places = vec![Vec::new(); roster.nodes];
        rows.enumerate().for_each(|(place, row)| places[roster.owners[row] as usize].push(place));
        let messages = places.into_iter().map(|places| message_for(places).to_bytes());
        self.exchange(&messages.collect::<Result<Vec<_>, _>>()?)
    }

    pub fn roster(&self) -> Result<Arc<Roster>, Trouble> {
        if let Some(roster) = lock(&self.roster).clone() {
            return Ok(roster);
        }
        const NONE: u32 = u32::MAX;
        let lists: Vec<Vec<usize>> = self.broadcast(&Message::Roster)?;
        let mut roster = Roster { nodes: lists.len(), owners: vec![NONE; self.rows] };
        let misplaced = |row: usize| {
            let cause =
                if row < self.rows { "must be on exactly one node" } else { "has no label" };
            Error::Shape(format!("row {row} {cause}"))
        };
        for (node, own) in (0..).zip(lists) {
            for row in own {
                let owner = roster.owners.get_mut(row).filter(|owner| **owner == NONE);
                *owner.ok_or_else(|| misplaced(row))? = node;
            }
        }
        match roster.owners.iter().position(|&owner| owner == NONE) {
            Some(row) => Err(misplaced(row).into()),
            None => Ok(lock(&self.roster).insert(Arc::new(roster)).clone()),
        }
    }

    fn lost(&self) -> Trouble {
        *lock(&self.roster) = None;
        Trouble::Lost
    }

    fn exchange<A: DeserializeOwned>(&self, messages: &[Vec<u8>]) -> Result<Vec<A>, Trouble> {
        let answers = self.network.exchange(messages).map_err(|fault| match fault {
            Fault::Failed(cause) => Trouble::Error(Error::Cluster(cause)),
            _ => self.lost(),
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
            Some(Refusal::Unknown) => self.lost(),
        })
    }
}
