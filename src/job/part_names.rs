//! What a job calls its part files.

use std::ffi::OsStr;
use std::path::Path;
use std::str::FromStr;

use clap::builder::{PossibleValue, TypedValueParser};
use clap::{Arg, Command};
use serde::{Deserialize, Serialize};

use crate::messages::error::did_you_mean;

const STYLES: [&str; 2] = ["streaming", "java"];
const NUMBER: &str = "{n}";
const LONGEST_PATTERN: usize = 200;

/// How part files are named. Make one from text with `parse`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum PartNames {
    /// part-00000
    #[default]
    Streaming,
    /// part-m-00000 or part-r-00000
    Java,
    /// The text before and after a part's number.
    #[non_exhaustive]
    Pattern { before: String, after: String },
}

impl FromStr for PartNames {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let cause = match text.split_once(NUMBER) {
            None if text == "streaming" => return Ok(Self::Streaming),
            None if text == "java" => return Ok(Self::Java),
            None => &format!(
                "expected one of streaming, java, or a pattern such as 'train-{NUMBER}.jsonl'{}",
                did_you_mean(text, STYLES)
            ),
            Some((_, after)) if after.contains(NUMBER) => "a pattern holds {n} once",
            Some(_) if text.contains(['/', '\0']) => "a pattern is a file's name, and has no /",
            Some(_) if text.starts_with(['_', '.']) => {
                "names that start with _ or . are hidden from later jobs"
            }
            Some(_) if text.len() > LONGEST_PATTERN => "a pattern has at most 200 bytes",
            Some((before, after)) => return Ok(Self::Pattern { before: before.into(), after: after.into() }),
        };
        Err(cause.into())
    }
}

/// Takes a pattern too, but offers the styles to help and completions.
#[derive(Clone)]
pub(super) struct PartNamesParser;

impl TypedValueParser for PartNamesParser {
    type Value = PartNames;

    fn parse_ref(
        &self,
        command: &Command,
        flag: Option<&Arg>,
        value: &OsStr,
    ) -> Result<PartNames, clap::Error> {
        PartNames::from_str.parse_ref(command, flag, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(STYLES.into_iter().map(PossibleValue::new)))
    }
}

impl PartNames {
    /// The name for `number`. A pattern says itself what stands in place of the format's `extension`, and may
    /// already end with the codec's `suffix`.
    pub(crate) fn name(&self, number: &str, is_map_only: bool, extension: &str, suffix: &str) -> String {
        match self {
            Self::Streaming => format!("part-{number}{extension}{suffix}"),
            Self::Java => format!("part-{}-{number}{extension}{suffix}", if is_map_only { 'm' } else { 'r' }),
            Self::Pattern { before, after } => {
                format!("{before}{number}{}{suffix}", after.strip_suffix(suffix).unwrap_or(after))
            }
        }
    }

    /// Whether `file` is a part, and not something else that a stage wrote.
    pub(crate) fn is_part(&self, file: &Path) -> bool {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let Self::Pattern { before, after } = self else { return name.starts_with("part-") };
        let rest = name.strip_prefix(before.as_str()).unwrap_or_default();
        let digits = rest.bytes().take_while(|byte| byte.is_ascii_digit() || *byte == b'_').count();
        (5..=digits).any(|end| rest[end..].starts_with(after))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_names_its_parts_and_knows_them_again() {
        for (pattern, name) in
            [("t-{n}.jsonl", "t-00007.jsonl.gz"), ("{n}1.gz", "000071.gz"), ("java", "part-r-00007.gz")]
        {
            let names: PartNames = pattern.parse().unwrap();
            assert_eq!(names.name("00007", false, "", ".gz"), name);
            assert!(
                names.is_part(&Path::new("key").join(name)) && !names.is_part(Path::new("t-notes.jsonl"))
            );
        }
        for pattern in ["train", "a/{n}", "_{n}", ".{n}", "{n}{n}"] {
            assert!(pattern.parse::<PartNames>().is_err(), "{pattern}");
        }
    }
}
