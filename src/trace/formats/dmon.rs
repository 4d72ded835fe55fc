//! The columns that `nvidia-smi dmon` and `dcgmi dmon` print.

use crate::diagnostic::Result;
use crate::table::Table;
use crate::trace::format::{Format, Holds, Input, Readings, TABLE_KEYS};
use crate::trace::kind::Kind;

pub(super) const FORMAT: Format = Format {
    recognises: |document, _| {
        document
            .lines()
            .take(3)
            .any(|(_, line)| is_header(line.trim()))
    },
    keys: TABLE_KEYS,
    readings: Some(Readings::Converted(table)),
    ..Format::new("dmon", Holds::Always(Kind::Telemetry))
};

fn is_header(line: &str) -> bool {
    let words = || line.trim_start_matches('#').split_whitespace();
    let is_smi = words().any(|word| word == "gpu")
        && words().any(|word| matches!(word, "pwr" | "sm" | "fb"));
    line.starts_with('#') && (is_smi || words().next() == Some("Entity"))
}

fn table(input: &Input) -> Result<Table<'_>> {
    let document = &input.document;
    document.check_line_lengths()?;
    let header = document
        .lines()
        .find(|(_, line)| line.contains("gpu") || line.contains("Entity"));
    let (line, header) = header.unwrap_or((1, ""));
    let mut names: Vec<&str> = header
        .trim_start()
        .trim_start_matches('#')
        .split_whitespace()
        .collect();
    let is_dcgmi = names.first() == Some(&"Entity");
    let is_dated = names.starts_with(&["Date", "Time"]);
    let words = names.len() + usize::from(is_dcgmi);
    for name in &mut names {
        *name = match *name {
            "Entity" => "gpu",
            "mem" => "utilization.memory",
            "Date" => "timestamp",
            // A time of day alone cannot order the rows of several days.
            "Time" => "",
            other => other,
        };
    }
    names.push("GPU_I_ID");
    let mut rows = Table::new(document, &input.conventions);
    rows.set_header(line, &names, &|_| true)?;
    let is_heading = |text: &str| {
        text.trim_start().starts_with('#') || text.split_whitespace().next() == Some("ID")
    };
    for (line, text) in document.lines().filter(|(_, text)| !is_heading(text)) {
        let mut cells: Vec<String> = text.split_whitespace().map(str::to_owned).collect();
        if cells.len() != words {
            rows.broken.push((
                line,
                format!(
                    "the row has {} cells, but the header has {words}",
                    cells.len()
                ),
            ));
            continue;
        }
        if is_dcgmi && cells.remove(0) != "GPU" {
            let instance = std::mem::take(&mut cells[0]);
            cells.push(instance);
        }
        if let Some((year, day)) = cells[0].split_at_checked(4).filter(|_| is_dated) {
            let (month, day) = day.split_at_checked(2).unwrap_or_default();
            cells[0] = format!("{year}-{month}-{day} {}", cells[1]);
        }
        rows.add_row(line, cells);
    }
    Ok(rows)
}
