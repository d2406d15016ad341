//! The Java classes that Streaming jobs name in place of a command.

mod aggregate;
mod fields;
mod java_regex;
mod map;
mod reduce;
mod setup;
mod step;
mod tally;
#[cfg(test)]
mod tests;

use self::aggregate::Aggregate;
use self::fields::Selection;
use self::java_regex::JavaRegex;
use self::map::{Identity, Inverse, Matches, Tokens};
use self::reduce::{Grouped, Sum};
pub use self::setup::Role;
pub use self::step::Transform;
use self::step::run;
use crate::format::kind::{Kind, Schema};
use crate::format::record::RecordSink;

/// A class with its settings.
#[derive(Clone, Debug)]
pub struct Builtin {
    class: Class,
    role: Role,
}

#[derive(Clone, Debug)]
enum Class {
    Identity,
    Inverse,
    /// With the type of its counts.
    Tokens(Kind),
    Regex(JavaRegex),
    Fields(Selection),
    /// With the type of its sums.
    Sum(Kind),
    AggregateReport,
    AggregatePartial,
}

/// Hadoop's packages that have these classes, after `org.apache.hadoop.`.
const PACKAGES: [&str; 7] = [
    "mapred.lib",
    "mapred.lib.aggregate",
    "mapreduce",
    "mapreduce.lib.aggregate",
    "mapreduce.lib.fieldsel",
    "mapreduce.lib.map",
    "mapreduce.lib.reduce",
];

impl Builtin {
    /// The class of this full or simple name, or `aggregate`; `None` if the name is none of them.
    /// `property` looks up a job property by its current name. The error says what is wrong with the use.
    pub fn find(
        name: &str,
        role: Role,
        property: &dyn Fn(&str) -> Option<Vec<u8>>,
    ) -> Option<Result<Self, String>> {
        use Role::{Combiner, Mapper, Reducer};
        const MAPS: &[Role] = &[Mapper];
        const REDUCES: &[Role] = &[Combiner, Reducer];

        let (qualified, simple) = match name.rsplit_once('.') {
            Some((package, simple)) => {
                let package = package.strip_prefix("org.apache.hadoop.")?;
                PACKAGES.contains(&package).then_some((true, simple))?
            }
            None if name.eq_ignore_ascii_case("aggregate") => (false, "aggregate"),
            None => (false, name),
        };
        let fields = || Selection::new(role, property).map(Class::Fields);
        let (roles, class) = match (simple, qualified) {
            // Unqualified, `Mapper` and `Reducer` are more likely the user's programs.
            ("IdentityMapper", _) | ("Mapper", true) => (MAPS, Ok(Class::Identity)),
            ("IdentityReducer", _) | ("Reducer", true) => (REDUCES, Ok(Class::Identity)),
            ("InverseMapper", _) => (MAPS, Ok(Class::Inverse)),
            ("TokenCountMapper", _) => (MAPS, Ok(Class::Tokens(Kind::Long))),
            ("TokenCounterMapper", _) => (MAPS, Ok(Class::Tokens(Kind::Int))),
            ("RegexMapper", _) => (MAPS, map::configured_regex(property).map(Class::Regex)),
            ("FieldSelectionMapReduce", _) => (&[Mapper, Combiner, Reducer][..], fields()),
            ("FieldSelectionMapper", _) => (MAPS, fields()),
            ("FieldSelectionReducer", _) => (REDUCES, fields()),
            ("LongSumReducer", _) => (REDUCES, Ok(Class::Sum(Kind::Long))),
            ("IntSumReducer", _) => (REDUCES, Ok(Class::Sum(Kind::Int))),
            ("aggregate", false) if role == Combiner => (REDUCES, Ok(Class::AggregatePartial)),
            ("aggregate", false) if role == Reducer => (REDUCES, Ok(Class::AggregateReport)),
            ("ValueAggregatorReducer", _) => (&[Reducer][..], Ok(Class::AggregateReport)),
            ("ValueAggregatorCombiner", _) => (REDUCES, Ok(Class::AggregatePartial)),
            _ => return None,
        };
        let class =
            if roles.contains(&role) { class } else { Err(format!("it cannot be a {}", role.name())) };
        Some(class.map(|class| Self { class, role }).map_err(|cause| format!("{simple}: {cause}")))
    }

    /// Whether it passes every record on unchanged, so that it need not run.
    pub fn is_identity(&self) -> bool {
        matches!(self.class, Class::Identity)
    }

    /// Whether it looks at the keys of its input.
    pub fn reads_keys(&self, input: Schema) -> bool {
        match &self.class {
            Class::Tokens(_) | Class::Regex(_) => false,
            Class::Fields(selection) => selection.reads_keys(input),
            _ => true,
        }
    }

    /// The combiner that this reducer brings with it.
    pub fn combiner(&self) -> Option<Self> {
        matches!(self.class, Class::AggregateReport)
            .then_some(Self { class: Class::AggregatePartial, role: Role::Combiner })
    }

    pub fn output(&self, input: Schema) -> Schema {
        match self.class_for(input) {
            Class::Identity => input,
            Class::Inverse => Schema { key: input.value, value: input.key },
            Class::Tokens(count) => Schema { key: Kind::Text, value: *count },
            Class::Regex(_) => Schema { key: Kind::Text, value: Kind::Long },
            Class::Fields(selection) => selection.output(),
            Class::Sum(_) if self.role == Role::Combiner => input,
            Class::Sum(sum) => Schema { key: input.key, value: *sum },
            Class::AggregateReport => Schema::TEXT,
            Class::AggregatePartial => Schema { key: input.key, value: Kind::Text },
        }
    }

    pub fn start<'a>(&'a self, input: Schema, sink: &'a mut dyn RecordSink) -> Box<dyn Transform + 'a> {
        match self.class_for(input) {
            Class::Identity => run(Identity, sink),
            Class::Inverse => run(Inverse, sink),
            Class::Tokens(_) => run(Tokens::new(input.value), sink),
            Class::Regex(regex) => run(Matches::new(regex, input.value), sink),
            Class::Fields(selection) => run(selection.start(input), sink),
            Class::Sum(kind) => run(Grouped::new(Sum::new(*kind), input.value), sink),
            Class::AggregateReport => run(Grouped::new(Aggregate::reporting(input.key), input.value), sink),
            Class::AggregatePartial => run(Grouped::new(Aggregate::partial(input.key), input.value), sink),
        }
    }

    /// A combiner may run any number of times, so one that would change its values' type does nothing.
    fn class_for(&self, input: Schema) -> &Class {
        let changes_type = match self.class {
            Class::Sum(kind) => input.value != kind && input.value != Kind::Text,
            Class::AggregatePartial => input.value != Kind::Text,
            _ => false,
        };
        if changes_type && self.role == Role::Combiner { &Class::Identity } else { &self.class }
    }
}
