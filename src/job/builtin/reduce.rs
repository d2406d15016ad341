//! The classes that fold the values of each key.

use std::io;

use super::step::{Content, Output, Step};
use crate::format::java::parse_long;
use crate::format::kind::Kind;
use crate::format::record::malformed;
use crate::messages::show::quoted;

/// What a class does with one group after another.
pub trait Fold {
    fn open(&mut self, key: &[u8]) -> io::Result<()>;

    /// The error says what is wrong with the value.
    fn add(&mut self, value: &[u8], times: u64) -> Result<(), &'static str>;

    fn close(&mut self, key: &[u8], out: &mut Output<'_>) -> io::Result<()>;
}

/// Finds the runs of equal keys for a [`Fold`].
pub struct Grouped<F> {
    fold: F,
    value: Content,
    key: Vec<u8>,
    is_open: bool,
}

impl<F> Grouped<F> {
    pub fn new(fold: F, value: Kind) -> Self {
        Self { fold, value: Content::new(value), key: Vec::new(), is_open: false }
    }
}

impl<F: Fold> Step for Grouped<F> {
    #[inline]
    fn take(&mut self, key: &[u8], value: &[u8], times: u64, out: &mut Output<'_>) -> io::Result<()> {
        if !self.is_open || self.key != key {
            self.end(out)?;
            self.fold.open(key)?;
            key.clone_into(&mut self.key);
            self.is_open = true;
        }
        let value = self.value.of(value)?;
        (self.fold.add(value, times))
            .map_err(|cause| malformed(format!("the value {} of key {} {cause}", quoted(value), quoted(key))))
    }

    fn end(&mut self, out: &mut Output<'_>) -> io::Result<()> {
        if std::mem::take(&mut self.is_open) { self.fold.close(&self.key, out) } else { Ok(()) }
    }
}

#[inline]
pub fn whole_number(value: &[u8]) -> Result<i64, &'static str> {
    parse_long(value).ok_or("is not a whole number that fits in 64 bits")
}

/// A sum that may pass out of range on its way, so that the order of its terms does not matter.
#[derive(Clone, Copy)]
pub struct Total(i128);

impl Total {
    pub const ZERO: Self = Self(0);

    #[inline]
    pub fn add(&mut self, term: i64, times: u64) {
        self.0 = self.0.saturating_add(i128::from(term) * i128::from(times));
    }

    pub fn get<T: TryFrom<i128>>(self, key: &[u8]) -> io::Result<T> {
        self.0.try_into().map_err(|_| {
            let bits = 8 * size_of::<T>();
            malformed(format!("the sum for key {} is {}, which overflows {bits} bits", quoted(key), self.0))
        })
    }
}

/// LongSumReducer and IntSumReducer.
pub struct Sum {
    kind: Kind,
    total: Total,
}

impl Sum {
    pub fn new(kind: Kind) -> Self {
        Self { kind, total: Total::ZERO }
    }
}

impl Fold for Sum {
    fn open(&mut self, _key: &[u8]) -> io::Result<()> {
        self.total = Total::ZERO;
        Ok(())
    }

    #[inline]
    fn add(&mut self, value: &[u8], times: u64) -> Result<(), &'static str> {
        self.total.add(whole_number(value)?, times);
        Ok(())
    }

    fn close(&mut self, key: &[u8], out: &mut Output<'_>) -> io::Result<()> {
        let sum: i64 = match self.kind {
            Kind::Int => self.total.get::<i32>(key)?.into(),
            _ => self.total.get(key)?,
        };
        out.emit(key, itoa::Buffer::new().format(sum).as_bytes(), 1)
    }
}
