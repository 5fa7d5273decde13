//! Entries that join or leave a list, and what that does to the numbers of the others.

#[derive(Clone, Copy)]
pub(crate) enum Edit<'a> {
    /// This many new entries go before the one that had the number `at`.
    Insert { at: usize, count: usize },
    /// These entries, in ascending order, are removed.
    Remove(&'a [usize]),
}

impl Edit<'_> {
    /// The least number whose entry changes.
    pub fn first(&self) -> usize {
        match *self {
            Edit::Insert { at, .. } => at,
            Edit::Remove(removed) => removed.first().copied().unwrap_or(0),
        }
    }

    /// The new number of entry `k`, unless it is removed.
    pub fn renumber(&self, k: usize) -> Option<usize> {
        match *self {
            Edit::Insert { at, count } => Some(if k < at { k } else { k + count }),
            Edit::Remove(removed) => removed.binary_search(&k).err().map(|before| k - before),
        }
    }

    /// Edits `list`, with `new` as each new entry.
    pub fn apply<V: Clone>(&self, list: &mut Vec<V>, new: V) {
        match *self {
            Edit::Insert { at, count } => {
                drop(list.splice(at..at, std::iter::repeat_n(new, count)))
            }
            Edit::Remove(removed) => {
                let (mut removed, mut numbers) = (removed.iter().copied().peekable(), 0..);
                list.retain(|_| numbers.next().and_then(|k| removed.next_if_eq(&k)).is_none());
            }
        }
    }
}
