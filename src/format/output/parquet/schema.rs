//! The columns that `-schema` names.

use std::collections::HashSet;

use crate::messages::error::did_you_mean;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub kind: ColumnType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnType {
    String,
    Int32,
    Int64,
    Double,
    Bool,
    Date,
    Timestamp,
}

impl ColumnType {
    const ALL: [Self; 7] =
        [Self::String, Self::Int32, Self::Int64, Self::Double, Self::Bool, Self::Date, Self::Timestamp];

    pub fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::Int32 => "int32",
            Self::Int64 => "int64",
            Self::Double => "double",
            Self::Bool => "bool",
            Self::Date => "date",
            Self::Timestamp => "timestamp",
        }
    }
}

/// Reads a list such as `word:string,n:int64`.
pub fn parse_schema(text: &str) -> Result<Vec<Column>, String> {
    let (mut columns, mut names) = (Vec::new(), HashSet::new());
    for item in text.split(',') {
        let (name, kind) = item.rsplit_once(':').unwrap_or_default();
        let (name, kind) = (name.trim(), kind.trim());
        if name.is_empty() {
            return Err(format!("{item:?} is not of the form NAME:TYPE"));
        }
        if !names.insert(name) {
            return Err(format!("it names the column {name} twice"));
        }
        let Some(kind) = ColumnType::ALL.into_iter().find(|known| known.name().eq_ignore_ascii_case(kind))
        else {
            let known = ColumnType::ALL.map(ColumnType::name);
            return Err(format!(
                "{kind} is not one of the types {}{}",
                known.join(", "),
                did_you_mean(kind, known)
            ));
        };
        columns.push(Column { name: name.into(), kind });
    }
    Ok(columns)
}
