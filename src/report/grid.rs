//! A small table that any format can set.

/// A heading that starts with `>` is over numbers.
pub(super) struct Grid {
    pub headings: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
    /// The row that should stand out, such as a total.
    pub key_row: Option<usize>,
}

pub(super) struct Column {
    index: usize,
    pub heading: &'static str,
    pub is_number: bool,
}

impl Column {
    pub fn cell<'a>(&self, row: &'a [String]) -> &'a str {
        row.get(self.index).map_or("", String::as_str)
    }
}

impl Grid {
    pub fn new(headings: &[&'static str], rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        Self {
            headings: headings.to_vec(),
            rows: rows.into_iter().collect(),
            key_row: None,
        }
    }

    pub fn with_total(mut self, total: Vec<String>) -> Self {
        self.key_row = Some(self.rows.len());
        self.rows.push(total);
        self
    }

    /// Those that have something in them.
    pub fn columns(&self) -> Vec<Column> {
        let all = self
            .headings
            .iter()
            .enumerate()
            .map(|(index, heading)| Column {
                index,
                heading: heading.trim_start_matches('>'),
                is_number: heading.starts_with('>'),
            });
        all.filter(|column| self.rows.iter().any(|row| !column.cell(row).is_empty()))
            .collect()
    }
}
