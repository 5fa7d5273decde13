//! Memory that a matrix owns, or reads where its caller keeps it.

use std::{fmt, ops::Deref, sync::Arc};

/// Numbers that stay where their owner keeps them, such as a memory map or another language's array.
pub type Shared<T> = Arc<dyn AsRef<[T]> + Send + Sync>;

#[derive(Clone)]
pub(super) enum Buffer<T> {
    Own(Arc<Vec<T>>),
    Shared(Shared<T>),
}

impl<T> From<Vec<T>> for Buffer<T> {
    fn from(values: Vec<T>) -> Self {
        Self::Own(Arc::new(values))
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        match self {
            Self::Own(values) => values,
            Self::Shared(values) => (**values).as_ref(),
        }
    }
}

impl<T: Clone> Buffer<T> {
    /// The numbers, copied first unless nothing else has them.
    pub fn make_mut(&mut self) -> &mut [T] {
        match self {
            Self::Own(values) => &mut Arc::make_mut(values)[..],
            Self::Shared(_) => {
                *self = self.to_vec().into();
                self.make_mut()
            }
        }
    }
}

impl<T: PartialEq> PartialEq for Buffer<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: fmt::Debug> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
