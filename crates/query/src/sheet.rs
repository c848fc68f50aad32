//! A flat table of results, which a terminal, a page or a script can each show in its own way.

use serde::Serialize;
use serde_json::Value;

use crate::Unit;

#[derive(Clone, Debug, Serialize)]
pub struct Sheet {
    pub title: String,
    /// What the columns that are shares are shares of.
    pub whole: u64,
    pub columns: Vec<SheetColumn>,
    pub rows: Vec<Vec<Value>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SheetColumn {
    /// The key in JSON.
    pub key: String,
    /// Empty for a column that only scripts get.
    pub title: String,
    pub unit: Unit,
    pub is_share: bool,
}

impl SheetColumn {
    pub(crate) fn new(key: &str, title: &str, unit: Unit) -> Self {
        Self { key: key.into(), title: title.into(), unit, is_share: false }
    }

    pub(crate) fn share(key: &str, title: &str, unit: Unit) -> Self {
        Self { is_share: true, ..Self::new(key, title, unit) }
    }
}
