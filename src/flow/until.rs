//! `until = "GROUP.NAME <= NUMBER"`, which ends a loop.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::fmt;

use crate::messages::counters::Counters;

const COMPARISONS: [(&str, &[Ordering]); 5] =
    [("<=", &[Less, Equal]), (">=", &[Greater, Equal]), ("==", &[Equal]), ("<", &[Less]), (">", &[Greater])];

#[derive(Clone, Debug)]
pub struct Until {
    /// As `GROUP.NAME`.
    pub counter: String,
    sign: &'static str,
    accepts: &'static [Ordering],
    limit: f64,
}

impl Until {
    pub fn parse(text: &str) -> Result<Self, String> {
        // A counter's name may hold any sign, and a number holds none.
        let (start, number) = text.split_at(text.rfind(['<', '=', '>']).map_or(0, |at| at + 1));
        for (sign, accepts) in COMPARISONS {
            if let (Some(counter), Ok(limit)) = (start.strip_suffix(sign), number.trim().parse::<f64>())
                && counter.contains('.')
                && !counter.ends_with(['<', '=', '>', '!'])
                && limit.is_finite()
            {
                return Ok(Self { counter: counter.trim().into(), sign, accepts, limit });
            }
        }
        Err("expected GROUP.NAME <= NUMBER, or the same with <, ==, >= or >".into())
    }

    pub fn total(&self, counters: &Counters) -> Option<i64> {
        let mut counters = counters.iter();
        counters.find(|(group, name, _)| format!("{group}.{name}") == self.counter).map(|(.., total)| total)
    }

    pub fn is_met_by(&self, total: i64) -> bool {
        (total as f64).partial_cmp(&self.limit).is_some_and(|order| self.accepts.contains(&order))
    }
}

impl fmt::Display for Until {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {} {}", self.counter, self.sign, self.limit)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Until;

    #[test]
    fn each_comparison_accepts_its_totals() {
        for (sign, met) in [("<", &[1][..]), ("<=", &[1, 2]), ("==", &[2]), (">=", &[2, 3]), (">", &[3])] {
            let until = Until::parse(&format!("My group.a<b{sign}2")).unwrap();
            assert_eq!(until.counter, "My group.a<b");
            assert_eq!(Vec::from_iter((1..=3).filter(|total| until.is_met_by(*total))), met);
        }
        for wrong in ["", "a.b", "a.b = 1", "a.b => 1", "a.b != 1", "ab < 1", "a.b < x", "a.b < NaN"] {
            assert!(Until::parse(wrong).is_err(), "{wrong}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn what_is_accepted_is_shown_as_it_was_meant(text in "[aé. <=>]{0,6}[<=> ]{0,3}[-0-9.e]{0,3}") {
            if let Ok(until) = Until::parse(&text) {
                prop_assert_eq!(Until::parse(&until.to_string()).unwrap().to_string(), until.to_string());
            }
        }
    }
}
