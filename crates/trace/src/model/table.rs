//! Tables whose rows are named by typed ids.

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};
use std::marker::PhantomData;
use std::ops::Index;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// The number of a row in one kind of table.
pub trait Id: Copy {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

macro_rules! id {
    ($(#[$doc:meta])* $name:ident($width:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $name(pub $width);

        impl $crate::Id for $name {
            #[inline]
            fn new(index: usize) -> Self {
                Self(index.try_into().expect("a table outgrew its ids"))
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}
pub(super) use id;

macro_rules! reading_methods {
    ($table:ident) => {
        impl<I: Id, T> $table<I, T> {
            pub fn len(&self) -> usize {
                self.rows.len()
            }

            pub fn is_empty(&self) -> bool {
                self.rows.is_empty()
            }

            pub fn rows(&self) -> &[T] {
                &self.rows
            }

            pub fn iter(&self) -> impl ExactSizeIterator<Item = (I, &T)> + DoubleEndedIterator {
                self.rows.iter().enumerate().map(|(index, row)| (I::new(index), row))
            }
        }

        impl<I: Id, T> Index<I> for $table<I, T> {
            type Output = T;

            #[inline]
            fn index(&self, id: I) -> &T {
                &self.rows[id.index()]
            }
        }

        impl<I, T: PartialEq> PartialEq for $table<I, T> {
            fn eq(&self, other: &Self) -> bool {
                self.rows == other.rows
            }
        }

        impl<I: Id, T> FromIterator<T> for $table<I, T> {
            fn from_iter<R: IntoIterator<Item = T>>(rows: R) -> Self {
                let mut table = Self::default();
                for row in rows {
                    table.push(row);
                }
                table
            }
        }
    };
}

/// Rows that may change after they were first stored. Changes are logged so that a writer finds them.
#[derive(Clone, Debug)]
pub struct Editable<I, T> {
    rows: Vec<T>,
    edits: Vec<I>,
}

impl<I, T> Default for Editable<I, T> {
    fn default() -> Self {
        Self { rows: Vec::new(), edits: Vec::new() }
    }
}

reading_methods!(Editable);

impl<I: Id, T> Editable<I, T> {
    pub fn push(&mut self, row: T) -> I {
        self.rows.push(row);
        I::new(self.rows.len() - 1)
    }

    pub fn edit(&mut self, id: I) -> &mut T {
        self.edits.push(id);
        &mut self.rows[id.index()]
    }

    pub(crate) fn edits(&self) -> &[I] {
        &self.edits
    }
}

/// Rows that never change, where equal rows share an id.
#[derive(Clone, Debug)]
pub struct Interned<I, T> {
    rows: Vec<T>,
    /// Covers the first `indexed` rows. It is built on demand, so that only reading costs no hashing.
    index: HashTable<u32>,
    indexed: usize,
    id: PhantomData<I>,
}

impl<I, T> Default for Interned<I, T> {
    fn default() -> Self {
        Self { rows: Vec::new(), index: HashTable::new(), indexed: 0, id: PhantomData }
    }
}

reading_methods!(Interned);

impl<I: Id, T> Interned<I, T> {
    /// Adds a row under a new id, even if an equal one is there.
    pub(crate) fn push(&mut self, row: T) -> I {
        self.rows.push(row);
        I::new(self.rows.len() - 1)
    }
}

impl<I: Id, T: Hash + Eq> Interned<I, T> {
    #[inline]
    pub fn intern(&mut self, row: T) -> I {
        self.intern_among(row, |_, _| true)
    }

    /// Looks only among the rows that are `wanted`, given their index. Every call must want the same ones.
    #[inline]
    pub(crate) fn intern_among(&mut self, row: T, wanted: impl Fn(usize, &T) -> bool) -> I {
        self.index_new_rows(wanted);
        let hash = FxBuildHasher.hash_one(&row);
        self.find(hash, &row).unwrap_or_else(|| self.add(hash, row))
    }

    pub(crate) fn intern_borrowed<B>(&mut self, row: &B) -> I
    where
        B: Hash + Eq + ToOwned<Owned = T> + ?Sized,
        T: Borrow<B>,
    {
        self.index_new_rows(|_, _| true);
        let hash = FxBuildHasher.hash_one(row);
        self.find(hash, row).unwrap_or_else(|| self.add(hash, row.to_owned()))
    }

    #[inline]
    fn find<B: Eq + ?Sized>(&self, hash: u64, row: &B) -> Option<I>
    where
        T: Borrow<B>,
    {
        self.index.find(hash, |&at| self.rows[at as usize].borrow() == row).map(|&at| I::new(at as usize))
    }

    fn add(&mut self, hash: u64, row: T) -> I {
        let id = self.push(row);
        let rows = &self.rows;
        self.index.insert_unique(hash, id.index() as u32, |&at| FxBuildHasher.hash_one(&rows[at as usize]));
        self.indexed = rows.len();
        id
    }

    #[inline]
    fn index_new_rows(&mut self, wanted: impl Fn(usize, &T) -> bool) {
        let rows = &self.rows;
        let hash = |&at: &u32| FxBuildHasher.hash_one(&rows[at as usize]);
        for at in (self.indexed..rows.len()).filter(|&at| wanted(at, &rows[at])).map(|at| at as u32) {
            self.index
                .entry(hash(&at), |&other| rows[other as usize] == rows[at as usize], hash)
                .or_insert(at);
        }
        self.indexed = rows.len();
    }
}
