//! How the steps of one plan refer to a Service, and keep a value for each.

use std::ops::{Index, IndexMut};

/// A Service's place in one plan. Indexes follow age, so the lower one wins a tie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ServiceIndex(usize);

/// One value for each Service of a plan, oldest Service first.
pub struct PerService<T>(Vec<T>);

impl<T> PerService<T> {
    /// Gives out the indexes, in the order of `items`.
    pub fn numbering<I>(items: Vec<I>, mut make: impl FnMut(ServiceIndex, I) -> T) -> Self {
        Self(items.into_iter().enumerate().map(|(index, item)| make(ServiceIndex(index), item)).collect())
    }

    pub fn map<'s, U>(&'s self, make: impl FnMut(&'s T) -> U) -> PerService<U> {
        PerService(self.0.iter().map(make).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut()
    }

    pub fn indexed(&self) -> impl Iterator<Item = (ServiceIndex, &T)> {
        (0..).map(ServiceIndex).zip(&self.0)
    }

    pub fn into_values(self) -> impl Iterator<Item = T> {
        self.0.into_iter()
    }
}

impl<T> Index<ServiceIndex> for PerService<T> {
    type Output = T;

    fn index(&self, index: ServiceIndex) -> &T {
        &self.0[index.0]
    }
}

impl<T> IndexMut<ServiceIndex> for PerService<T> {
    fn index_mut(&mut self, index: ServiceIndex) -> &mut T {
        &mut self.0[index.0]
    }
}
