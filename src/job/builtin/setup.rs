//! What a class is told when it is set up.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Mapper,
    Combiner,
    Reducer,
}

/// Looks up a job property by its current name.
pub type Properties<'a> = &'a dyn Fn(&str) -> Option<Vec<u8>>;

impl Role {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Mapper => "mapper",
            Self::Combiner => "combiner",
            Self::Reducer => "reducer",
        }
    }
}
