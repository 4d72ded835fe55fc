//! How to read what a file's content may leave open.

use jiff::tz::TimeZone;

use super::date::DateOrder;
use super::name::{SizeUnit, TimeUnit};
use super::number::DecimalMark;

/// What the user has said about a file, where its content may not tell.
#[derive(Clone, Debug)]
pub(crate) struct Conventions {
    pub timezone: TimeZone,
    pub time_unit: Option<TimeUnit>,
    pub duration_unit: Option<TimeUnit>,
    pub memory_unit: Option<SizeUnit>,
    pub date_order: Option<DateOrder>,
    pub decimal: Option<DecimalMark>,
    /// The columns' names, for a file that has none.
    pub header: Option<Vec<String>>,
}

impl Conventions {
    pub fn in_zone(timezone: &TimeZone) -> Self {
        let timezone = timezone.clone();
        Self {
            timezone,
            time_unit: None,
            duration_unit: None,
            memory_unit: None,
            date_order: None,
            decimal: None,
            header: None,
        }
    }
}
